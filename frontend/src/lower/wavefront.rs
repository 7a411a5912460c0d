//! What is particular to AMD's GPUs: the operations that HIP's headers build theirs from, and inline assembly.

use cufix_ir::{Collective, Op, Operand};

use super::calls::External;
use super::lowering::Lowering;
use super::warp::ACTIVE_LANES;

impl Lowering<'_> {
    /// The functions that `hip/amd/wavefront.h` declares.
    pub(super) fn wavefront(&mut self, call: &External) -> Option<Vec<Operand>> {
        self.map.target().amd()?;
        let collective = match call.name.strip_prefix("__cufix_wavefront_")? {
            "shuffle32" | "shuffle64" | "shuffle_pointer" => Collective::WavefrontShuffle,
            "ballot" => Collective::WavefrontBallot,
            "barrier" => {
                self.out.effect(Op::WarpSync, &[ACTIVE_LANES]);
                return Some(Vec::new());
            }
            _ => return None,
        };
        Some(vec![self.out.value(Op::Collective(collective), call.result(), &call.args)])
    }

    /// The first instruction, if the user wrote this assembly for an AMD GPU. That of NVIDIA's headers is still PTX.
    pub(super) fn amd_instruction<'t>(&self, text: &'t str) -> Option<&'t str> {
        let is_amds = self.map.target().amd().is_some() && self.spans.frame(self.out.span).is_user;
        cufix_rewrite::words(text).next().filter(|_| is_amds)
    }
}
