//! Reads the call or the `asm` statement at a mark.

use tree_sitter::Node;

use super::marks::Pipeline;
use crate::syntax::{ancestors, children, descendants, field, operator};

/// How a statement hands an `mbarrier` to its operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Passing {
    /// As an argument of this function, or as a pointer that an operand of `asm` converts.
    Argument(String),
    /// As the object of a method, through `.` or `->`.
    Receiver { arrow: String, method: String },
    /// As an operand of `asm`.
    Operand,
}

pub(super) struct Call<'a> {
    pub passing: Passing,
    pub barrier: Node<'a>,
    /// The arguments behind the barrier.
    pub rest: Vec<Node<'a>>,
}

impl<'a> Pipeline<'a> {
    pub(super) fn call_at(&self, offset: usize) -> Option<Call<'a>> {
        let statement = self.statement_at(offset)?;
        let mut around = ancestors(self.source.node_at(offset)).take_while(|&node| Some(node) != statement.parent());
        let call = around.find(|node| matches!(node.kind(), "call_expression" | "gnu_asm_expression"))?;
        let (passing, mut arguments) = if call.kind() == "gnu_asm_expression" {
            let inputs = descendants(call).filter(|node| node.kind() == "gnu_asm_input_operand");
            (Passing::Operand, inputs.filter_map(|input| field(input, "value")).collect())
        } else {
            let (callee, mut arguments) = (field(call, "function")?, children(field(call, "arguments")?));
            // `cuda::ptx` takes its qualifiers first.
            arguments.retain(|&it| {
                !["sem_", "scope_", "space_"].iter().any(|tag| self.text(it).contains(&format!("::{tag}")))
            });
            if callee.kind() == "field_expression" {
                arguments.insert(0, field(callee, "argument")?);
                let [arrow, method] = [field(callee, "operator")?, field(callee, "field")?].map(|it| self.text(it));
                (Passing::Receiver { arrow, method }, arguments)
            } else {
                (Passing::Argument(self.text(callee)), arguments)
            }
        };
        let barrier = (!arguments.is_empty()).then(|| arguments.remove(0))?;
        // An operand such as `shared_address(&full[i])` names the same barrier as the pointer in it.
        let pointer = descendants(barrier).find(|node| node.kind() == "pointer_expression" && operator(*node) == "&");
        if let Some(barrier) = pointer.filter(|_| passing == Passing::Operand) {
            return Some(Call { passing: Passing::Argument(String::new()), barrier, rest: arguments });
        }
        Some(Call { passing, barrier, rest: arguments })
    }
}
