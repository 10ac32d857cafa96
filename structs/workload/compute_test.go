package workload

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/internal/manualtest"
	"github.com/muster-cluster/muster/structs"
)

func TestExpressions(t *testing.T) {
	for expr, want := range map[string]string{
		`"v${true ? 1.10 : 2}"`:                                   "v1.10",
		`[-1.50][0]`:                                              "-1.50",
		`{ "1e99999" = { a = 1 } }["1e99999"].a`:                  "1",
		`1.50 * 2`:                                                "3",
		`0.1 * 3`:                                                 "0.3",
		`"${0.1 * 3}s"`:                                           "0.3s",
		`1.0 == 1 && "1.10" != "1.1"`:                             "true",
		`0 == 0 ? 0 : 1 / 0`:                                      "0",
		`"$${A} %%{b} ${upper("c")}"`:                             "${A} %{b} C",
		`"%{for i, s in ["a", "b"]}${i}${s}%{endfor}"`:            "0a1b",
		`"%{if 1 > 2}a%{else}b%{endif}"`:                          "b",
		`join("", [for n in range(4) : n * 2 if n > 1 ])`:         "46",
		`join("", [{ a = 1 }, { a = 2 }][*].a)`:                   "12",
		`jsonencode({ a.b = 0.50, c = [true] })`:                  `{"a.b":0.5,"c":[true]}`,
		`jsondecode("{\"a\": [5]}").a[0]`:                         "5",
		`csvdecode("a,b\n1,2")[0].b`:                              "2",
		`format("%03d-%s", 7, "1e999999")`:                        "007-1e999999",
		`join(" ", formatlist("%s:%d", ["a", "b"], 80))`:          "a:80 b:80",
		`replace("a.b", ".", "-")`:                                "a-b",
		`replace("ab12", "/([a-z]+)\\d+/", "$1")`:                 "ab",
		`length("äb") + length({ a = 1 }) + length([1])`:          "4",
		`coalesce("", null, "c")`:                                 "c",
		`try({}.a, "none")`:                                       "none",
		`can(tonumber("x"))`:                                      "false",
		`lookup(merge({ a = 1 }, { b = 2 }), "b", 0)`:             "2",
		`length(setproduct(toset(["a", "b"]), [1, 2, 3]))`:        "6",
		`base64decode(base64encode("ü"))`:                         "ü",
		`substr(sha256("a"), 0, 8)`:                               "ca978112",
		`startswith("ab", "a") && !endswith("ab", "a")`:           "true",
		`indent(2, join("\n", regexall("\\d", "1a2")))`:           "1\n  2",
		`max(split(",", "1,3")...)`:                               "3",
		`{ for k, v in { a = 1 } : upper(k) => v + 1 }["A"]`:      "2",
		`length([for a in range(60) : [for b in range(60) : a]])`: "60",
	} {
		wantValue(t, jobWith(expr), want)
		wantValue(t, fmt.Sprintf(`{"job": {"j": {"command": ["x"], "env": {"V": %q}}}}`, "${("+expr+")}"), want)
	}
}

func TestPlainValuesMeanTheSameToLoad(t *testing.T) {
	for _, text := range []string{sample(t, "full.hcl"), sample(t, "full.json")} {
		if file, err := loadText(text); err != nil || !reflect.DeepEqual(file.Specs, fullSpecs) {
			t.Errorf("got %+v, %v", file, err)
		}
	}
	file, err := loadText("variable \"x\" { default = 1 }\nfleet \"f\" {\ncommand = [1e999999, -1.0, 007]\nlabels = { var.x = \"$${var.x}\", 1.10 = true }\n}")
	if err != nil || fmt.Sprint(file.Specs[0].Template.Command, file.Specs[0].Labels) != "[1e999999 -1.0 007] map[1.10:true var.x:${var.x}]" {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestSlipsInExpressionsAreExplained(t *testing.T) {
	const shell = "write $${...} to pass it on to a shell, or $(NAME)"
	for expr, want := range map[string]string{
		`live`:                            `stdin:3: job "j": env: text needs quotes; write "live"`,
		`example.com`:                     `text needs quotes; write "example.com"`,
		`local`:                           `text needs quotes; write "local"`,
		`-v`:                              `text needs quotes; write "-v"`,
		`example.com/web`:                 `text needs quotes; write "example.com/web"`,
		`library/nginx:1`:                 `text needs quotes`,
		`/srv/data`:                       `text needs quotes`,
		`50%`:                             `text needs quotes`,
		`"${HOME}"`:                       shell,
		`"${1}"`:                          shell,
		`"${1:-a}"`:                       shell,
		`"${#list}"`:                      shell,
		`"${var}"`:                        shell,
		`"${@}"`:                          shell,
		`"${[for f in [1] : f][0]} ${f}"`: shell,
		`uper("a")`:                       `there is no function "uper". Did you mean "upper"?`,
		`upper()`:                         `Not enough function arguments`,
		`upper([])`:                       `string required`,
		`file("absent")`:                  `absent: no such file`,
		`log(-1, 2)`:                      `no result for these arguments`,
		`1 / 0`:                           `divided by zero`,
		`[for a in [1] : a]`:              `this must be a single string or number`,
		`length({ a = 1, a = 2 })`:        `the name "a" is already taken`,
		"<<E\n\n${1 + \"a\"}\nE\n":        `stdin:5: `,
	} {
		wantRefusal(t, jobWith(expr), want)
	}
}

// doubling returns locals of which each is made of the last, which the step calls X.
func doubling(first, step string) string {
	lines := []string{"locals {", "l0 = " + first}
	for i := range 100 {
		lines = append(lines, fmt.Sprintf("l%d = %s", i+1, strings.ReplaceAll(step, "X", fmt.Sprintf("local.l%d", i))))
	}
	return strings.Join(append(lines, "}", jobWith("1")), "\n")
}

func TestSlowWorkIsNotWaitedFor(t *testing.T) {
	var b budget
	release := make(chan struct{})
	defer close(release)
	_, err := b.limitTime(time.Millisecond, func() (*File, error) {
		b.place.Store(&hcl.Range{Filename: "f.hcl", Start: hcl.Pos{Line: 7}})
		<-release
		return &File{}, nil
	})
	if err == nil || !strings.HasPrefix(err.Error(), "f.hcl:7: computing takes longer") || !b.isOver() {
		t.Errorf("got %v, want a refusal that ends the work", err)
	}
}

func TestManualListsEveryFunction(t *testing.T) {
	page := manualtest.Read(t, "website", "variables.md")
	for name := range functions {
		if !strings.Contains(page, manualtest.Code(name)) {
			t.Errorf("variables.md lacks %s", name)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{
		sample(f, "shop.hcl"), sample(f, "shop.json"), doubling(`"a"`, `"${X}${X}"`)[:200] + "\n}",
		jobWith(`"%{for i, s in ["a"]}${i == 0 ? format("%5s", s) : -1.10}%{endfor}"`), jobWith(`try([{ a = 1 }][*].a[0], coalesce(null, 1 / 3))`),
	} {
		f.Add(seed, `["a"]`)
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		if strings.Contains(text, "file") {
			t.Skip("it could read any file of the machine")
		}
		for _, vars := range [][]Var{nil, {{Name: "hosts", Value: value}, {Name: "version", Value: value}}} {
			if _, err := loadText(text, vars...); err != nil && structs.CodeOf(err) != structs.Invalid {
				t.Fatalf("the error is not a refusal: %v", err)
			}
		}
	})
}
