//go:build slow

package workload

import (
	"fmt"
	"strings"
	"testing"
)

func TestCostlyFilesAreRefused(t *testing.T) {
	const long, wide = 50_000, `format("%1000000s", "")`
	items, bytes, number := errManyItems.Error(), errManyBytes.Error(), errNumber.Error()
	var chain strings.Builder
	for i := range maxDeclared + 1 {
		fmt.Fprintf(&chain, "locals { l%d = local.l%d }\n", i, i+1)
	}
	for text, want := range map[string]string{
		doubling(`"ab"`, `"${X}${X}"`):        bytes,
		doubling(`1`, `[X, X]`):               items,
		doubling(`1`, `[X]`):                  errDeep.Error(),
		doubling(`1`, `true ? null : [X, X]`): items,
		doubling(`3`, `X * X`):                number,
		chain.String():                        "at most 1024 locals",
		jobWith(strings.Repeat("length([for a in range(1000) : ", 5) + "a" + strings.Repeat("])", 5)): errSpent.Error(),
		jobWith(strings.Repeat("try(", 28) + "range(1000)" + strings.Repeat(")", 28)):                 errSpent.Error(),
		jobWith(`"%{for a in range(1000)}${` + wide + `}%{endfor}"`):                                  errSpent.Error(),
		jobWith(`try(format("%99999999999s", ""), "hidden")`):                                         bytes,
		jobWith(`format("%.999999999f", 1)`):                                                          bytes,
		jobWith(`format("` + strings.Repeat("%[1]s", 4000) + `", ` + wide + `)`):                      bytes,
		jobWith(`format("%d", "1e600000000")`):                                                        number,
		jobWith(`formatlist("%1000000s", range(1000))`):                                               bytes,
		jobWith(`range(1e9)`):                                                   "1024",
		jobWith(`indent(1e12, "a")`):                                            bytes,
		jobWith(`join(` + wide + `, range(1000))`):                              bytes,
		jobWith(`replace(` + wide + `, "", ` + wide + `)`):                      bytes,
		jobWith(`replace(format("%9999s", ""), "/./", ` + wide + `)`):           bytes,
		jobWith(`split("", ` + wide + `)`):                                      items,
		jobWith(`regexall(".", ` + wide + `)`):                                  items,
		jobWith(`regex(` + wide + `, "")`):                                      "a regular expression has at most",
		jobWith(`setproduct(range(1000), range(1000), range(1000))`):            items,
		jobWith(`jsondecode("` + strings.Repeat("[", long) + `")`):              errDeep.Error(),
		jobWith(`"1e600000000" + 1`):                                            number,
		jobWith(`"a${tonumber("1e600000000")}"`):                                number,
		jobWith(`[1]["1e600000000"]`):                                           number,
		jobWith(`{ a = 1 }[1e600000000]`):                                       number,
		"variable \"v\" {\ntype = set(number)\ndefault = [1e600000000]\n}":      number,
		jobWith(strings.Repeat("1 + ", long) + "1"):                             "more than 256 operators",
		jobWith(strings.Repeat("true ? 1 : ", long) + "1"):                      "more than 256 operators",
		jobWith(strings.Repeat("!", long) + "true"):                             "more than 256 operators",
		jobWith("[]" + strings.Repeat("[*]", long)):                             "more than 256 operators",
		jobWith(`"` + strings.Repeat("%{if true}", long) + `"`):                 "nested more than 32 deep",
		`{"locals": {"a": "${` + strings.Repeat("(", long) + `"}}`:              "nested more than 32 deep",
		`{"variable": {"a": {"type": "` + strings.Repeat("list(", 100) + `"}}}`: "nested more than 32 deep",
	} {
		wantRefusal(t, text, want)
	}
}
