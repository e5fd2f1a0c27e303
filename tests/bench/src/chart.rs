//! The README's chart: how many times as fast as the best peer, on a logarithmic scale.
//!
//! It has no background, and only colours that can be read on both white and black.

use std::collections::HashMap;

use crate::measure::Figures;
use crate::report::quantity;
use crate::rows::Unit;

pub const HEADLINE_DELAY: u64 = 40;

/// The rows that are drawn, at depth 1, with their labels.
pub const HEADLINES: [(&str, &str); 10] = [
    ("hop", "Enter a hop"),
    ("exec", "One command"),
    ("read", "Read a small file"),
    ("write", "Write a small file"),
    ("download", "Copy a large file"),
    ("mount-find", "find on the mount"),
    ("mount-rg", "rg on the mount"),
    ("mount-git", "git status on the mount"),
    ("mount-read", "Large read on the mount"),
    ("mount-write", "Large write on the mount"),
];

const WIDTH: f64 = 760.0;
const ROW: f64 = 26.0;
/// The bars' area.
const LEFT: f64 = 190.0;
const RIGHT: f64 = 500.0;
const TOP: f64 = 40.0;

const INK: &str = "#757e89";
const FASTER: &str = "#2f81f7";
const SLOWER: &str = "#c9700f";

struct Bar {
    ratio: f64,
    times: String,
}

#[derive(Default)]
pub struct Chart(HashMap<&'static str, Bar>);

impl Chart {
    pub fn offer(&mut self, row: &'static str, Figures { hopline, peers, .. }: &Figures) {
        if let Some(best) = peers.iter().min_by(|a, b| a.median.total_cmp(&b.median)) {
            let [ours, theirs] = [hopline, best].map(|it| quantity(it.median, Unit::Milliseconds));
            let times = format!("{ours} vs {} {theirs}", best.name);
            self.0.insert(row, Bar { ratio: best.median / hopline.median, times });
        }
    }

    /// `None` unless every headline has its figures.
    pub fn svg(&self) -> Option<String> {
        let bars = HEADLINES.iter().map(|(row, label)| Some((*label, self.0.get(row)?)));
        let mut bars: Vec<_> = bars.collect::<Option<_>>()?;
        bars.sort_by(|(_, a), (_, b)| b.ratio.total_cmp(&a.ratio));
        let low = bars.last()?.1.ratio.log2().floor().min(0.0);
        let high = bars.first()?.1.ratio.log2().ceil().max(1.0);
        let x = |ratio: f64| LEFT + (RIGHT - LEFT) * (ratio.log2() - low) / (high - low);
        let bottom = TOP + ROW * bars.len() as f64;

        let title = format!("Times as fast as the best peer, at a {HEADLINE_DELAY} ms round trip");
        let mut parts = vec![
            format!("<title>{title}</title>"),
            format!(r#"<text x="8" y="22" font-size="15" font-weight="bold">{title}</text>"#),
        ];
        for tick in (low as i32..=high as i32).map(|power| 2_f64.powi(power)) {
            let (x, y, opacity) = (x(tick), bottom + 18.0, if tick == 1.0 { 1.0 } else { 0.25 });
            parts.extend([
                format!(r#"<path d="M{x:.0} {TOP}V{bottom}" stroke="{INK}" opacity="{opacity}"/>"#),
                format!(r#"<text x="{x:.0}" y="{y}" text-anchor="middle">{tick}×</text>"#),
            ]);
        }
        for (index, (label, Bar { ratio, times })) in bars.into_iter().enumerate() {
            let (top, colour) =
                (TOP + ROW * index as f64 + 5.0, if *ratio < 1.0 { SLOWER } else { FASTER });
            let (start, end, y) = (x(ratio.min(1.0)), x(ratio.max(1.0)), top + 12.5);
            let (after, last) = (end + 6.0, RIGHT + 56.0);
            let digits = if *ratio < 10.0 { 1 } else { 0 };
            parts.extend([
                format!(r#"<text x="8" y="{y}">{label}</text>"#),
                format!(r#"<path d="M{start:.0} {top}H{end:.0}v16H{start:.0}z" fill="{colour}"/>"#),
                format!(r#"<text x="{after:.0}" y="{y}" fill="{colour}" font-weight="bold">{ratio:.digits$}×</text>"#),
                format!(r#"<text x="{last}" y="{y}" font-size="12">{times}</text>"#),
            ]);
        }
        let (height, parts) = (bottom + 28.0, parts.join("\n"));
        Some(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\" font-family=\"system-ui, sans-serif\" font-size=\"13\" \
             fill=\"{INK}\">\n{parts}\n</svg>\n"
        ))
    }
}
