package acl

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
)

func rightsOf(t *testing.T, policies ...string) *Rights {
	t.Helper()
	var grant Grant
	for _, policy := range policies {
		rules, err := Parse(policy)
		testutil.Must(t, err)
		grant.Rules = append(grant.Rules, rules...)
	}
	return grant.Compile()
}

func TestWhichRuleWins(t *testing.T) {
	r := rightsOf(t, `
key_prefix "" { policy = "read" }
key_prefix "app/" { policy = "write" }
key_prefix "app/secret" { policy = "deny" }
key "app/secret/open" { policy = "list" }
service "DB" { policy = "deny", intentions = "read" }
service_prefix "" { policy = "read" }
queue "batch" { policy = "submit" }
node "n1" { policy = "write" }
operator = "read"`, `{"node": {"n1": {"policy": "deny"}}, "queue": [{"batch": [{"policy": "read"}]}]}`)
	for name, tc := range map[string]struct {
		resource Resource
		name     string
		most     Level
	}{
		"the empty prefix":           {Key, "other", Read},
		"a longer prefix":            {Key, "app/x", Write},
		"a name shorter than it":     {Key, "app", Read},
		"a longer denial":            {Key, "app/secrets", 0},
		"a name beats any prefix":    {Key, "app/secret/open", Read},
		"keys keep their case":       {Key, "APP/x", Read},
		"services do not":            {Service, "db", 0},
		"a denial in another policy": {Node, "n1", 0},
		"the higher of two grants":   {Queue, "batch", Submit},
		"no rule":                    {Queue, "live", 0},
		"a single thing":             {Operator, "", Read},
		"another single thing":       {ACL, "", 0},
	} {
		for _, level := range []Level{Read, Submit, Write} {
			if got := r.Allows(tc.resource, tc.name, level); got != (level <= tc.most) {
				t.Errorf("%s: level %d allowed: %t", name, level, got)
			}
		}
	}
	for prefix, want := range map[string]bool{"": false, "app/": false, "app/x": true, "app/secret/": false} {
		if err := r.NeedAll(Key, prefix, Write); (err == nil) != want {
			t.Errorf("writing all of %q: %v", prefix, err)
		}
	}
}

func TestOnlyRightsWithoutExceptionAreUnlimited(t *testing.T) {
	all := Format(Everything(Write))
	for extra, want := range map[string]bool{
		"": true, `key_prefix "" { policy = "read" }`: true, `key "a" { policy = "read" }`: false, `queue_prefix "b" { policy = "submit" }`: false,
	} {
		if got := rightsOf(t, all, extra).IsUnlimited(); got != want {
			t.Errorf("with %q: unlimited is %t", extra, got)
		}
	}
	if rules, err := Parse(all); err != nil || !reflect.DeepEqual(rules, Everything(Write)) {
		t.Errorf("Format does not read back: %v, %v", rules, err)
	}
}

func TestBadRulesSayWhereAndWhy(t *testing.T) {
	for rules, want := range map[string]string{
		"\nservise \"a\" { policy = \"read\" }": `line 2: "servise" is not a kind of rule. Did you mean "service"?`,
		`key "a" { policy = "submit" }`:         `not "submit"`,
		`key "a" { polcy = "read" }`:            `Did you mean "policy"?`,
		`key "a" {}`:                            "with a name and a policy",
		`key { policy = "read" }`:               "with a name and a policy",
		`key = "read"`:                          "must be a block",
		`acl_prefix "" { policy = "read" }`:     "not a kind of rule",
		`operator =`:                            "a value must follow",
		`{"key": {"a": {"policy": "read"}`:      "ends too early",
		"key " + strings.Repeat("{ a ", 5000):   "nested more than",
		`{"key":` + strings.Repeat("[", 5000):   "nested more than",
	} {
		if _, err := Parse(rules); structs.CodeOf(err) != structs.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", rules, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{Format(Everything(Read)), `{"key": {"a": {"policy": "read"}}}`, "a = <<EOF\nb\nEOF\n", `key "\777" {}`, "a = [1, 0x, 1e9]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := Parse(text)
		if err != nil && structs.CodeOf(err) != structs.Invalid {
			t.Fatal(err)
		}
		Grant{Rules: rules}.Compile()
		if slices.ContainsFunc(rules, func(r Rule) bool { return strconv.Quote(r.Name) != `"`+r.Name+`"` || strings.Contains(r.Name, "${") }) {
			return // Format writes no escapes
		}
		if again, err := Parse(Format(rules)); err != nil || !slices.Equal(again, rules) {
			t.Errorf("%s is read as %v, %v", Format(rules), again, err)
		}
	})
}

func TestNobodyCoversMoreThanTheyHave(t *testing.T) {
	const (
		most   = `key_prefix "" { policy = "write" }  key_prefix "hr/" { policy = "deny" }`
		anyKey = `key_prefix "" { policy = "read" }`
	)
	compile := func(text string) *Rights {
		rules, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return Grant{Rules: rules}.Compile()
	}
	for _, tc := range []struct {
		has, gives string
		covers     bool
	}{
		{most, most, true},
		{most, anyKey, false},
		{anyKey, most, false},
		{most, `key "hr" { policy = "write" }`, true},
		{most, `key_prefix "h" { policy = "read" }`, false},
		{`key "a" { policy = "read" }`, `key_prefix "a" { policy = "read" }`, false},
		{anyKey + `key "a" { policy = "deny" }`, `key_prefix "a" { policy = "read" }`, false},
		{anyKey, `operator = "read"`, false},
		{`queue "q" { policy = "submit" }`, `queue "q" { policy = "read", work = "logs" }`, false},
		{`queue "q" { policy = "admin" }`, `queue "q" { policy = "read", work = "operate" }`, true},
	} {
		if err := compile(tc.has).NeedAllOf(compile(tc.gives)); (err == nil) != tc.covers {
			t.Errorf("with %s, to give %s: %v", tc.has, tc.gives, err)
		}
	}
}

func TestReservingANameDoesNotSubmitItsJob(t *testing.T) {
	compile := func(text string) *Rights {
		rules, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		grant := Grant{Rules: rules}
		return grant.Compile()
	}
	const write, submit = `job_prefix "eng-" { policy = "write" }` + "\n", `job_prefix "eng-" { policy = "submit" }` + "\n"
	for text, want := range map[string]bool{write: false, submit: true, write + submit: true, submit + `job "eng-a" { policy = "deny" }`: false} {
		if err := compile(text).NeedToSubmit("eng-a"); (err == nil) != want {
			t.Errorf("%s gives %v", text, err)
		}
	}
	if compile(write).NeedAllOf(compile(submit)) == nil {
		t.Error("write can hand submit to a container")
	}
}
