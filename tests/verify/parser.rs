//! The language of contracts.

use cufix_ir::{Ty, mix};
use cufix_rewrite::contract::{Condition, Formula, Protocol, Scalar, Use};

#[test]
fn sum_and_in_are_also_names() {
    let condition = Condition::parse("sum == sum(k in 0..n: in[k] * tile[k][1].x)").unwrap();
    assert_eq!(condition.leaves, ["sum", "n", "in[0]", "tile[0][0].x"]);
}

#[test]
fn operators_bind_as_in_c() {
    let formula = |text| Condition::parse(text).unwrap().formula;
    assert_eq!(formula("a + b * c << 1 < d == e & f"), formula("((((a + (b * c)) << 1) < d) == e) & f"));
    assert_eq!(formula("a - b - c ==> d ==> e || f"), formula("((a - b) - c) ==> (d ==> (e || f))"));
    assert_eq!(formula("forall i in 0..n, j in 1..i: j"), formula("forall i in 0..n: (forall j in 1..i: j)"));
    assert_eq!(formula("0x80000000"), Formula::Number(1 << 31, Scalar { ty: Ty::I32, is_signed: false }));
    assert_eq!(formula("2147483648"), Formula::Number(1 << 31, Scalar { ty: Ty::I64, is_signed: true }));
}

#[test]
fn a_protocol_takes_its_steps_in_turn() {
    let protocol = Protocol::parse("tile: (write sync read sync)*").unwrap();
    let after = |uses: &[Use]| uses.iter().fold(Protocol::START, |now, &next| protocol.after(now, next));
    assert!(protocol.may_end(after(&[Use::Sync, Use::Write, Use::Write, Use::Sync, Use::Read, Use::Sync])));
    assert!(!protocol.may_end(after(&[Use::Write, Use::Sync, Use::Read])));
    assert_eq!(after(&[Use::Write, Use::Sync, Use::Read, Use::Write]), 0);
    assert_eq!(after(&[Use::Sync, Use::Read]), 0);
}

#[test]
fn random_text_is_read_or_refused() {
    let words = "forall sum old in i n a .. . : :: , ( ) ( ) [ ] ? ==> == < + - * ! | 0 1 09 0x 1e .5f 1e+ 99999999999999999999 \
                 int unsigned read write sync é \0 '";
    let words: Vec<&str> = words.split(' ').collect();
    let (mut read, mut refused) = (0, 0);
    for seed in 0..40_000 {
        let picks = (0..1 + mix(seed) % 9).map(|at| words[(mix(seed * 16 + at) % words.len() as u64) as usize]);
        let text = picks.collect::<Vec<_>>().join(if seed % 3 == 0 { "" } else { " " });
        for problem in [Condition::parse(&text).err(), Protocol::parse(&format!("a: {text}")).err()] {
            *if problem.is_some() { &mut refused } else { &mut read } += 1;
        }
    }
    assert!(read > 1000 && refused > 1000, "{read} read, {refused} refused");
    for deep in ["(", "-", "a[", "sum(i in 0..", "forall i in 0..n: "] {
        assert!(Condition::parse(&deep.repeat(100)).is_err() && Condition::parse(&deep.repeat(100_000)).is_err());
    }
}
