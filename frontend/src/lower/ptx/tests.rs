//! Damaged PTX must give well-formed IR, at worst with an instruction that has no model.

use cufix_ir::{Op, SpanId};

use super::*;
use crate::fuzz;

const SAMPLES: [&str; 36] = [
    "{ .reg .pred p; setp.lt.and.s32 p, $1, 4, $4; @!p bra done; add.u32 $0, $1, 0x10; done: }",
    "{ .reg .b16 h<2>; mov.b32 {h0, h1}, $1; cvt.rn.f16.f32 h0, $3; mov.b32 $0, {h1, h0}; }",
    "ld.volatile.global.v2.s16 {$0, $1}, [$2+8];",
    "st.release.cta.shared.v2.f32 [$2+$1], {$3, 0f3F800000};",
    "atom.acq_rel.gpu.cas.b64 $2, [$2], $2, 1; red.add.noftz.f16x2 [$2], $1;",
    "bar.sync 1, 64; bar.red.popc.u32 $0, 0, $4; bar.warp.sync -1; barrier.arrive $1, 32;",
    "mbarrier.init.shared.b64 [$1], 32; mbarrier.try_wait.parity.shared::cta.b64 $4, [$1], $0;",
    "cp.async.cg.shared.global [$1], [$2], 16, $4; cp.async.commit_group; cp.async.wait_group 1;",
    "shfl.sync.down.b32 $0|$4, $1, 1, 31, -1; vote.sync.ballot.b32 $0, !$4, -1;",
    "redux.sync.min.s32 $0, $1, -1; match.all.sync.b32 $0|$4, $1, -1; activemask.b32 $0;",
    "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {$0, $1}, [$1]; stmatrix.sync.m8n8.x1.trans.b16 [$1], {$0};",
    "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {$3, $3}, {$0, $1}, {$1}, {$3, $3};",
    "fma.rn.f16x2 $0, $1, $1, $0; setp.gt.bf16x2 $4|$4, $0, $1; set.eq.u32.f32 $0, $3, 1.5;",
    "mad.wide.s32 $2, $0, $1, $2; mul.hi.u64 $2, $2, 3; selp.b32 $0, 1, ${1:w}, $4;",
    "bfe.u32 $0, $1, 4, 8; bfi.b32 $0, $1, $0, 8, 4; shf.l.wrap.b32 $0, $1, $0, 5;",
    "prmt.b32 $0, $1, $0, 0x3210; popc.b64 $0, $2; bfind.u32 $0, $1; fns.b32 $0, $1, 0, 1;",
    "cvt.rzi.s32.f32 $0, $3; cvt.rn.bf16x2.f32 $0, $3, $3; cvta.to.shared.u64 $2, $2;",
    "tex.2d.v4.u32.f32 {$0, $1, _, _}, [$2, {$3, $3}]; isspacep.shared $4, $2;",
    "mov.u32 $0, %laneid; /* a; b */ mov.u64 $2, %clock64; // c",
    "again${:uid}: nanosleep.u32 8; @$4 bra again${:uid}; @$4 exit; trap;",
    "ex2.approx.ftz.f32 $3, $3; abs.s32 $0, $1; not.pred $4, $4; div.s64 $2, $2, 0;",
    "fence.sc.gpu; membar.cta; cp.async.mbarrier.arrive.noinc.b64 [$1];",
    "mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [$1], 64; mbarrier.inval.shared.b64 [$1];",
    "mbarrier.complete_tx.relaxed.cta.b64 [$2], $1; mbarrier.pending_count.b64 $0, $2; fence.proxy.async.global;",
    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [$1], [$2], 64, [$0], 3;",
    "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.f16 [$2], [$1], $0; cp.async.bulk.wait_group.read 1;",
    "cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [$1], [$2, {0, $0, 1}], [$0], {1};",
    "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group [$2, {$0, 1, 2, 3, 4}], [$1];",
    "mapa.shared::cluster.u32 $0, $1, %cluster_ctarank; st.async.mbarrier::complete_tx::bytes.v2.f32 [$0], {$3, $3}, [$1];",
    "barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait; elect.sync $0|$4, -1; getctarank.u64 $0, $2;",
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {$3, $3}, $2, $2, $4, 1, 1, 0, 1; wgmma.wait_group.sync.aligned 0;",
    "wgmma.mma_async.sp.sync.aligned.m64n8k64.s32.s8.u8.satfinite {$0, $1}, {$0, $1}, $2, $1, 0, $4;",
    "tcgen05.mma.cta_group::2.kind::mxf4.block_scale.scale_vec::2X [$0], [$1], $2, $1, [$0], [$0+4], $4;",
    "tcgen05.ld.sync.aligned.16x32bx2.x2.pack::16b.b32 {$0, $1}, [$1], 8; tcgen05.cp.cta_group::1.32x128b.warpx4 [$0], $2;",
    "{ .reg .b128 r; ld.shared.b128 r, [$1]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 $4, r; }",
    "tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [$2], 0, $1; st.bulk.weak.shared::cta [$1], 64, 0;",
];

fn lowered(text: &str) -> Builder {
    let mut out = Builder::new(SpanId(0));
    let types = [Ty::I32, Ty::I32, Ty::I64, Ty::F32, Ty::BOOL].into_iter().enumerate();
    let variables = types.map(|(index, ty)| (format!("${index}"), (ty, out.undefined(ty)))).collect();
    Reader { out: &mut out, variables, labels: BTreeMap::new(), surfaces: Default::default() }
        .run(&parse::statements(text));
    out
}

#[test]
fn the_samples_have_models() {
    for text in SAMPLES {
        let mut insts = lowered(text).blocks.into_iter().flat_map(|block| block.insts);
        assert!(!insts.any(|inst| matches!(inst.op, Op::Unsupported(_))), "{text}");
    }
}

#[test]
fn forms_with_no_model_are_unsupported() {
    for text in [
        "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [$2], [$1], 64, 3;",
        "st.async.release.gpu.global.u32 [$2], $1;",
        "tensormap.replace.tile.box_dim.global.b1024.b32 [$2], 0, $1;",
        "{ .reg .b128 r; ld.acquire.gpu.b128 r, [$2]; }",
    ] {
        let mut insts = lowered(text).blocks.into_iter().flat_map(|block| block.insts);
        assert!(insts.any(|inst| matches!(inst.op, Op::Unsupported(_))), "{text}");
    }
}

proptest::proptest! {
    #![proptest_config(fuzz::config())]

    #[test]
    fn fuzz_damaged_text_gives_well_formed_code(text in fuzz::damaged(&SAMPLES)) {
        let out = lowered(&text);
        for block in &out.blocks {
            let mut operands = block.insts.iter().flat_map(|inst| &inst.args).filter_map(|arg| arg.reg());
            assert!(operands.all(|reg| reg.index() < out.registers.len()));
            assert!(block.end.edges().iter().all(|edge| edge.to.index() < out.blocks.len()));
        }
    }
}
