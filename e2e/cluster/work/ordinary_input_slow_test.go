//go:build slow

package work

import (
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestFlagsThatWouldDoNothingAreRefused(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithKeys(Keygen(t)), WithoutWork)
	for line, want := range map[string]string{
		"kv get -separator : a":                           "-separator has no effect",
		"kv get -keys -detailed a":                        "-detailed has no effect",
		"kv put -modify-index 0 a b":                      "needs -cas",
		"watch -type nodes -tag a":                        "-tag has no effect with -type=nodes",
		"watch -type key -key a -filter b":                "-filter has no effect",
		"catalog services -node a -node-meta b=c":         "-node-meta has no effect",
		"maint -enable -json":                             "-json has no effect",
		"delete -queue -force a":                          "-force has no effect",
		"status -all":                                     "-all has no effect",
		"acl policy delete -name a b":                     "-name and b both name the policy",
		"acl token delete -self -id a":                    "both name the token",
		"acl token read -self=false":                      "say which token",
		"acl token update anonymous -accessor a":          "cannot change",
		"operator raft remove-peer -id a b":               "both name the server",
		"claim arena -select mode=duel -select mode=team": `"mode" is given twice`,
		"run -timeout -1s true":                           "is negative",
		"run -memory 512m true":                           "is ambiguous",
	} {
		if err := Contains(a.Refuses(strings.Fields(line)...), want); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	loose := WriteFile(t, "s.hcl", "service { name = \"s\" }\ncheck {\nname = \"c\"\nttl = \"1m\"\n}\n")
	Must(t, Contains(a.Refuses("services", "register", loose), "1 check outside any service"))

	a.Muster("acl", "policy", "create", "-name", "p", "-rules", `operator = "write"`)
	Must(t, Equal(strings.Contains(a.Muster("acl", "policy", "update", "p", "-rules", ""), "operator"), false))
}
