//! Picks the wanted fields out of a line of JSON in one pass, and checks the rest as it skips it.
//!
//! `user.zip` is the field of that very name, or else `zip` in the object `user`. Each dot of a
//! longer path may likewise be part of a name, or lead into an object.

use super::error::in_field;
use super::layout::Fields;
use super::row::Cell;
use super::shape::Shape;
use crate::BoxError;
use jiter::{Jiter, JiterError, Peek};
use std::collections::HashMap;
use std::sync::Arc;

/// A wanted name in an object.
#[derive(Clone)]
pub(super) struct Node {
    name: String,
    is_nested: bool,
    /// The fields whose value it holds.
    fields: Vec<usize>,
    /// Those, and the ones that lie deeper in it.
    leads_to: Vec<usize>,
    /// The wanted names in that value.
    inner: Arc<[Node]>,
}

impl Node {
    /// The names of the outermost object.
    pub fn tree(paths: &[String]) -> Arc<[Node]> {
        names_after("", paths, &mut HashMap::new())
    }
}

/// The wanted names in the object that `prefix` leads to. The ways to spell a prefix double with
/// each dot, so they share what is `known` to follow it.
fn names_after<'p>(
    prefix: &'p str,
    paths: &'p [String],
    known: &mut HashMap<&'p str, Arc<[Node]>>,
) -> Arc<[Node]> {
    if let Some(nodes) = known.get(prefix) {
        return Arc::clone(nodes);
    }
    let mut nodes = Vec::<Node>::new();
    for (field, path) in paths.iter().enumerate() {
        let Some(rest) = path.strip_prefix(prefix) else { continue };
        for end in rest.match_indices('.').map(|(at, _)| at).chain([rest.len()]) {
            let at = nodes.iter().position(|node| node.name == rest[..end]).unwrap_or_else(|| {
                let (name, is_nested) = (rest[..end].to_owned(), !prefix.is_empty());
                let (fields, leads_to, inner) = Default::default();
                nodes.push(Node { name, is_nested, fields, leads_to, inner });
                nodes.len() - 1
            });
            nodes[at].leads_to.push(field);
            match path.get(..=prefix.len() + end) {
                Some(longer) => nodes[at].inner = names_after(longer, paths, known),
                None => nodes[at].fields.push(field),
            }
        }
    }
    Arc::clone(known.entry(prefix).or_insert(nodes.into()))
}

pub(super) struct Picker<'a> {
    wanted: &'a Fields,
    found: Found<'a>,
    /// The fields that the line has in another letter case.
    lookalikes: Vec<usize>,
    shape: Shape<'a, Option<&'a Node>>,
    /// Whether all that was found in this line would be found again by its shape.
    is_repeatable: bool,
}

struct Found<'a> {
    cells: Vec<Cell<'a>>,
    /// The fields that the line has as null.
    nulls: Vec<usize>,
}

impl<'a> Found<'a> {
    #[inline(always)]
    fn clear(&mut self) {
        self.cells.fill(Cell::Missing);
        self.nulls.clear();
    }

    #[inline(always)]
    fn note(&mut self, node: &Node, json: &'a str) {
        for &field in &node.fields {
            if let [b'n', ..] = json.as_bytes() {
                self.nulls.push(field);
            } else if !node.is_nested || matches!(self.cells[field], Cell::Missing) {
                self.cells[field] = Cell::Json(json);
            }
        }
    }
}

impl<'a> Picker<'a> {
    pub fn new(wanted: &'a Fields) -> Self {
        let found = Found { cells: vec![Cell::Missing; wanted.names.len()], nulls: Vec::new() };
        Picker { wanted, found, lookalikes: Vec::new(), shape: Shape::new(), is_repeatable: false }
    }

    /// The value of each field of the line that is the first `len` bytes of `text`.
    #[inline]
    pub fn pick(&mut self, text: &'a str, len: usize) -> Result<&[Cell<'a>], BoxError> {
        self.found.clear();
        let fits = self.shape.read(text, len, |node, json| {
            let Some(node) = node else { return true };
            self.found.note(node, json);
            node.inner.is_empty() || !json.starts_with('{')
        });
        if fits.is_none() {
            self.parse(&text[..len])?;
        }
        Ok(&self.found.cells)
    }

    /// Whether the last line had the field, even as null.
    pub fn has(&self, field: usize) -> bool {
        self.found.cells[field] != Cell::Missing || self.found.nulls.contains(&field)
    }

    fn parse(&mut self, line: &'a str) -> Result<(), BoxError> {
        self.found.clear();
        self.lookalikes.clear();
        self.shape.forget();
        self.is_repeatable = true;
        let mut parser = Jiter::new(line.as_bytes());
        let read = self.read_object(&self.wanted.tree, &mut parser, line);
        read.and_then(|()| parser.finish()).map_err(|JiterError { error_type, index }| {
            format!("{error_type} at column {}; each line must be one whole JSON object", index + 1)
        })?;
        // JSON names can differ in case alone, so this may or may not be the field.
        if let Some(&field) = self.lookalikes.iter().find(|field| !self.has(**field)) {
            let cause = "this row has it only in another letter case; spell it one way";
            return Err(in_field(&self.wanted.names[field], cause));
        }
        if self.is_repeatable {
            self.shape.learn_ending(line);
        }
        Ok(())
    }

    fn read_object(
        &mut self,
        nodes: &'a [Node],
        parser: &mut Jiter<'a>,
        line: &'a str,
    ) -> Result<(), JiterError> {
        let mut name = parser.next_object()?;
        while let Some(text) = name {
            let node = self.find(nodes, text.as_bytes());
            let (kind, start) = (parser.peek()?, parser.current_index());
            match node {
                Some(node) if kind == Peek::Object && !node.inner.is_empty() => {
                    self.is_repeatable &= node.fields.is_empty();
                    self.read_object(&node.inner, parser, line)?;
                }
                _ => {
                    parser.known_skip(kind)?;
                    self.shape.learn_value(line, start, parser.current_index(), node);
                }
            }
            node.inspect(|node| self.found.note(node, &line[start..parser.current_index()]));
            name = parser.next_key()?;
        }
        Ok(())
    }

    #[inline]
    fn find(&mut self, nodes: &'a [Node], name: &[u8]) -> Option<&'a Node> {
        for node in nodes.iter().filter(|node| node.name.as_bytes().eq_ignore_ascii_case(name)) {
            if node.name.as_bytes() == name {
                return Some(node);
            }
            self.lookalikes.extend(&node.leads_to);
        }
        None
    }
}
