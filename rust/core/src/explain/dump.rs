//! Trees as XGBoost prints them: text, JSON and Graphviz.

use std::fmt::{self, Display, Write};

use super::printing::{Float, print};
use super::{NodeRecord, SplitRecord};
use crate::error::ensure;
use crate::{Model, Result, Threads};

/// How a dump is laid out.
#[derive(serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DumpFormat {
    /// A line for each node.
    Text,
    /// An object for each node, inside its parent's.
    Json,
    /// A Graphviz graph.
    Dot(DotStyle),
}

/// Graphviz attributes, written out.
#[derive(serde::Deserialize)]
pub struct DotStyle {
    /// Each one of the graph's.
    pub graph: Vec<String>,
    /// Those of a branch, each followed by a space.
    pub branch: String,
    /// The same for a leaf.
    pub leaf: String,
    /// Those of the edge for yes.
    pub yes: String,
    /// Those of the edge for no.
    pub no: String,
}

/// A split in XGBoost's terms.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    /// A float32 or a whole number. An indicator has neither this nor codes.
    pub threshold: Option<f64>,
    /// The codes for which the answer is yes.
    pub codes: Option<&'a [u32]>,
    /// The numbers of the children for yes, for no, and for a missing value.
    pub ways: [u32; 3],
    is_whole: bool,
}

impl<'a> Question<'a> {
    /// `kind` is the feature's type, as in XGBoost's `feature_types`.
    pub fn new(split: SplitRecord<'a>, kind: &str) -> Self {
        let ([left, right], codes) = (split.children, split.levels);
        let exact = split.threshold.clamp(f32::MIN.into(), f32::MAX.into());
        let near = exact as f32;
        let threshold = match kind {
            _ if codes.is_some() => None,
            "i" => None,
            "int" => Some(exact.ceil() + 0.0),
            _ => Some(if f64::from(near) < exact { near.next_up() } else { near }.into()),
        };
        // An indicator's `yes` is the side that 1 goes to.
        let is_true_right = kind == "i" && exact <= 1.0;
        let [yes, no] = if is_true_right { [right, left] } else { [left, right] };
        let ways = [yes, no, if split.missing_left { left } else { right }];
        Self { threshold, codes, ways, is_whole: kind == "int" }
    }

    fn has_condition(&self) -> bool {
        self.threshold.is_some() || self.codes.is_some()
    }

    /// Writes the threshold, or the codes with `comma` between them.
    fn condition(&self, out: &mut dyn Write, comma: &str) -> fmt::Result {
        match self.threshold {
            Some(threshold) if self.is_whole => write!(out, "{threshold:.0}"),
            Some(threshold) => write!(out, "{}", Float(threshold)),
            None => join(out, self.codes.unwrap_or_default().iter(), comma),
        }
    }
}

/// What to print of some trees.
pub struct Dump<'a> {
    /// Each feature's name, already escaped, and its type.
    pub legend: &'a [(String, String)],
    /// The layout.
    pub format: DumpFormat,
    /// Whether gains and covers are included.
    pub with_stats: bool,
}

impl Dump<'_> {
    /// The text of each tree.
    pub fn trees(&self, model: &Model, threads: &Threads) -> Result<Vec<String>> {
        ensure!(self.legend.len() >= model.schema.features(), "a feature has no name");
        let texts = threads.map(Self::work(model), 0..model.trees.len(), |tree| {
            let nodes = depth_first(model.nodes(tree..tree + 1)?);
            print(|out| match &self.format {
                DumpFormat::Text => nodes.iter().try_for_each(|node| self.line(out, node)),
                DumpFormat::Json => self.json(out, &nodes),
                DumpFormat::Dot(style) => self.dot(out, &nodes, style),
            })
        })?;
        Ok(texts.into_vec())
    }

    /// A rough estimate of the nanoseconds that a dump takes.
    pub fn work(model: &Model) -> usize {
        model.trees.iter().map(|tree| 400 * tree.nodes().len()).sum()
    }

    /// A branch's feature and its question.
    fn ask<'n>(&self, node: &NodeRecord<'n>) -> Option<(&str, Question<'n>)> {
        let (name, kind) = &self.legend[node.split?.feature as usize];
        Some((name, Question::new(node.split?, kind)))
    }

    fn statistics(&self, node: &NodeRecord) -> impl Iterator<Item = (&str, Float)> {
        let gain = node.split.map(|split| ("gain", Float(split.gain)));
        gain.into_iter().chain([("cover", Float(node.cover))]).filter(|_| self.with_stats)
    }

    fn label(&self, out: &mut dyn Write, node: &NodeRecord) -> fmt::Result {
        let Some((name, question)) = self.ask(node) else {
            return out.write_str("leaf=").and_then(|()| leaf(out, node.values));
        };
        let [open, close] = match question {
            Question { codes: Some(_), .. } => [":{", "}"],
            Question { threshold: Some(_), .. } => ["<", ""],
            _ => ["", ""],
        };
        write!(out, "{name}{open}")?;
        question.condition(out, ",")?;
        out.write_str(close)
    }

    fn line(&self, out: &mut dyn Write, node: &NodeRecord) -> fmt::Result {
        write!(out, "{}{}:", "\t".repeat(node.depth as usize), node.number)?;
        if let Some((_, question)) = self.ask(node) {
            let [yes, no, missing] = question.ways;
            out.write_str("[")?;
            self.label(out, node)?;
            write!(out, "] yes={yes},no={no}")?;
            if question.has_condition() {
                write!(out, ",missing={missing}")?;
            }
        } else {
            self.label(out, node)?;
        }
        self.statistics(node).try_for_each(|(name, value)| write!(out, ",{name}={value}"))?;
        out.write_str("\n")
    }

    fn json(&self, out: &mut dyn Write, nodes: &[NodeRecord]) -> fmt::Result {
        let indent = |depth: u32| "  ".repeat(depth as usize + 1);
        for (i, node) in nodes.iter().enumerate() {
            write!(out, "{}{{ \"nodeid\": {}, ", indent(node.depth), node.number)?;
            self.json_fields(out, node)?;
            if node.split.is_some() {
                out.write_str(", \"children\": [\n")?;
                continue;
            }
            out.write_str(if self.with_stats { " }" } else { "}" })?;
            let next = nodes.get(i + 1);
            for depth in (next.map_or(0, |next| next.depth)..node.depth).rev() {
                write!(out, "\n{}]}}", indent(depth))?;
            }
            out.write_str(next.map_or("", |_| ", \n"))?;
        }
        Ok(())
    }

    fn json_fields(&self, out: &mut dyn Write, node: &NodeRecord) -> fmt::Result {
        if let Some((name, question)) = self.ask(node) {
            let [yes, no, missing] = question.ways;
            write!(out, r#""depth": {}, "split": "{name}", "#, node.depth)?;
            if question.has_condition() {
                let [open, close] = question.codes.map_or(["", ""], |_| ["[", "]"]);
                write!(out, r#""split_condition": {open}"#)?;
                question.condition(out, ", ")?;
                write!(out, r#"{close}, "yes": {yes}, "no": {no}, "missing": {missing}"#)?;
            } else {
                write!(out, r#""yes": {yes}, "no": {no}"#)?;
            }
        } else {
            out.write_str(r#""leaf": "#).and_then(|()| leaf(out, node.values))?;
        }
        out.write_str(" ")?;
        self.statistics(node).try_for_each(|(name, value)| write!(out, r#", "{name}": {value}"#))
    }

    fn dot(&self, out: &mut dyn Write, nodes: &[NodeRecord], style: &DotStyle) -> fmt::Result {
        out.write_str("digraph {\n")?;
        style.graph.iter().try_for_each(|attribute| writeln!(out, "    graph [ {attribute} ]"))?;
        for node @ NodeRecord { number, .. } in nodes {
            write!(out, "\n    {number} [ label=\"")?;
            self.label(out, node)?;
            self.statistics(node).try_for_each(|(name, value)| write!(out, "\n{name}={value}"))?;
            writeln!(out, "\" {}]", node.split.map_or(&style.leaf, |_| &style.branch))?;
            if let Some((_, Question { ways: [yes, no, missing], .. })) = self.ask(node) {
                for (way, child, looks) in [("yes", yes, &style.yes), ("no", no, &style.no)] {
                    let also = if child == missing { ", missing" } else { "" };
                    writeln!(out, "    {number} -> {child} [label=\"{way}{also}\" {looks}]")?;
                }
            }
        }
        out.write_str("}")
    }
}

fn leaf(out: &mut dyn Write, values: &[f64]) -> fmt::Result {
    if let &[value] = values {
        return write!(out, "{}", Float(value));
    }
    out.write_str("[")?;
    join(out, values.iter().copied().map(Float), ", ")?;
    out.write_str("]")
}

fn join(out: &mut dyn Write, items: impl Iterator<Item: Display>, comma: &str) -> fmt::Result {
    let commas = std::iter::once("").chain(std::iter::repeat(comma));
    commas.zip(items).try_for_each(|(comma, item)| write!(out, "{comma}{item}"))
}

/// A tree's nodes, which come level by level, with each before its children, the lower number first.
fn depth_first(nodes: Vec<NodeRecord>) -> Vec<NodeRecord> {
    // Children come in pairs, in the order of their parents.
    let (mut lefts, mut next) = (Vec::with_capacity(nodes.len()), 1);
    for node in &nodes {
        lefts.push(next);
        next += 2 * usize::from(node.split.is_some());
    }
    let (mut waiting, mut ordered) = (vec![0], Vec::with_capacity(nodes.len()));
    while let Some(position) = waiting.pop() {
        ordered.push(nodes[position]);
        if let Some(SplitRecord { children: [left, right], .. }) = nodes[position].split {
            let at = lefts[position];
            waiting.extend(if left < right { [at + 1, at] } else { [at, at + 1] });
        }
    }
    ordered
}
