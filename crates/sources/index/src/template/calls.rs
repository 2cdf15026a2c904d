//! Finds the functions that a template calls. Go refuses an unknown one when it parses; `gotmpl`
//! only when it runs.

use gotmpl::parse::{Expr, ListNode, Node, PipeNode};

pub(super) const BUILT_IN: [&str; 19] = [
    "and", "call", "eq", "ge", "gt", "html", "index", "js", "le", "len", "lt", "ne", "not", "or",
    "print", "printf", "println", "slice", "urlquery",
];

pub(super) fn in_list<'a>(list: &'a ListNode, found: &mut Vec<&'a str>) {
    for node in &list.nodes {
        match node {
            Node::List(list) => in_list(list, found),
            Node::Define(define) => in_list(&define.body, found),
            Node::Action(action) => in_pipe(&action.pipe, found),
            Node::Template(call) => {
                if let Some(pipe) = &call.pipe {
                    in_pipe(pipe, found);
                }
            }
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                in_pipe(&branch.pipe, found);
                for list in branch.else_body.iter().chain([&branch.body]) {
                    in_list(list, found);
                }
            }
            _ => {}
        }
    }
}

fn in_pipe<'a>(pipe: &'a PipeNode, found: &mut Vec<&'a str>) {
    for argument in pipe.commands.iter().flat_map(|command| &command.args) {
        in_expression(argument, found);
    }
}

fn in_expression<'a>(expression: &'a Expr, found: &mut Vec<&'a str>) {
    match expression {
        Expr::Identifier(_, name) => found.push(name),
        Expr::Pipe(_, pipe) => in_pipe(pipe, found),
        Expr::Chain(_, inner, _) => in_expression(inner, found),
        _ => {}
    }
}
