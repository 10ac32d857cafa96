package filter

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

var web = view.CheckServiceNode{
	Node:    &structs.Node{Node: "a", Meta: map[string]string{"path": "/((((((x"}},
	Service: &structs.NodeService{Service: "web", Port: 80, Tags: []string{"v1"}},
	Checks:  []*structs.HealthCheck{{Status: structs.Passing}, {Status: structs.Warning}},
}

func nested(depth int, inner string) string {
	return strings.Repeat("(", depth) + inner + strings.Repeat(")", depth)
}

func TestMatches(t *testing.T) {
	for expression, want := range map[string]bool{
		``:                                       true,
		`Service.Port == 80`:                     true,
		`v2 in Service.Tags`:                     false,
		`Checks.Status == warning`:               true,
		`not Checks.Status != passing`:           false,
		`Node.Meta.none != x`:                    true,
		`Node.Meta.path == "/((((((x"`:           true,
		nested(MaxNesting, `Service.Port == 81`): false,
		strings.Repeat(`(Service.Service == "other") or `, 200) + `Node.Node == a`:                                    true,
		`(Node.Node == b or (v1 in Service.Tags and (Service.Port == 1 or (Checks is not empty and Node.ID == ""))))`: true,
	} {
		f, err := Parse[view.CheckServiceNode](expression)
		if err != nil {
			t.Errorf("%.80s: %v", expression, err)
		} else if got, err := f.Matches(web); got != want || err != nil {
			t.Errorf("%.80s: got %t, %v, want %t", expression, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for expression, want := range map[string]string{
		`Service.Nope == 1`:                      "Nope",
		`Service.Owner == agent`:                 "Owner",
		`Service.Port == x`:                      "Service.Port",
		`Node.Node matches "("`:                  "regular expression",
		`Node.Node ==`:                           "syntax",
		`Service.Proxy.Mode == x`:                "cannot be applied",
		nested(MaxNesting+1, `Node.Node == a`):   "5 deep",
		strings.Repeat("(", 1000):                "1000 deep",
		strings.Repeat(" ", MaxBytes+1):          "8193 bytes",
		strings.Repeat("not ", 2000) + "((((":    "syntax",
		"((((" + strings.Repeat("a==1 or ", 900): "fewer brackets",
	} {
		f, err := Parse[view.CheckServiceNode](expression)
		if err == nil {
			_, err = f.Matches(web)
		}
		if structs.CodeOf(err) != structs.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want a refusal with %q", expression, err, want)
		}
	}
}

func FuzzFilter(f *testing.F) {
	for _, seed := range []string{
		`Service.Port == 80`, `v2 in Service.Tags or Checks is empty`, "Node.Meta[`path`] matches \"^/\\(\"", `not (Checks.Status != passing)`,
		`Service.Proxy.Mode == x`, `Service.Weights == 1`, `Service.Tags.a is empty`, `Node.Node == "\"(((((("`, `))((`, "\xff", nested(24, ""),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		matches := func(expression string) (matches, valid bool) {
			f, err := Parse[view.CheckServiceNode](expression)
			if err == nil {
				matches, err = f.Matches(web)
			}
			if err != nil && structs.CodeOf(err) != structs.Invalid {
				t.Fatalf("the error is not a refusal: %v", err)
			}
			return matches, err == nil
		}
		if plain, valid := matches(expression); valid {
			if negated, valid := matches("not (" + expression + ")"); valid && negated == plain {
				t.Errorf("both it and its negation give %t", plain)
			}
		}
	})
}
