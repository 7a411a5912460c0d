"""Given a budget, decides each SMT-LIB script on standard input, one JSON string a line, and prints one word for each.

With no budget, prints this interpreter's path and cvc5's version.
"""
import json
import sys

import cvc5


def decide(script, budget):
    terms = cvc5.TermManager()
    solver, symbols = cvc5.Solver(terms), cvc5.SymbolManager(terms)
    solver.setOption("incremental", "false")
    solver.setOption("rlimit-per", budget)
    parser = cvc5.InputParser(solver, symbols)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, script, "obligation")
    output = ""
    try:
        while not (command := parser.nextCommand()).isNull():
            output += command.invoke(solver, symbols)
    except RuntimeError:
        return "unreadable"
    return "unreadable" if "(error" in output else output.split()[0]


if len(sys.argv) > 1:
    for line in sys.stdin:
        print(decide(json.loads(line), sys.argv[1]), flush=True)
else:
    # Older releases lack this class.
    cvc5.SymbolManager(cvc5.TermManager())
    print(sys.executable, cvc5.__version__, sep="\n")
