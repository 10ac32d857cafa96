// Package acl reads Consul's rule syntax, with rules of muster's own added, and decides what
// a set of rules allows.
package acl

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/internal/hcl1"
	"github.com/muster-cluster/muster/structs"
)

// Resource is a kind of thing that rules guard.
type Resource string

// The resources. ACL, Audit and Operator are single things, whose name is "".
const (
	ACL      Resource = "acl"
	Operator Resource = "operator"
	Agent    Resource = "agent"
	Key      Resource = "key"
	Node     Resource = "node"
	Queue    Resource = "queue"
	Service  Resource = "service"
	Session  Resource = "session"
	Audit    Resource = "audit"
	Job      Resource = "job"
	Secret   Resource = "secret"
	Query    Resource = "query"
	// Peering and Mesh fall back on Operator, where no rule names them.
	Peering Resource = "peering"
	Mesh    Resource = "mesh"
	// Work is given within a queue rule, by the queue's name: Read is for its logs, and Write operates its applications too.
	Work Resource = "work"
	// Intention is given within a service rule, by the destination's name. See Rights.NeedIntention.
	Intention Resource = "intentions"
)

// isNamed has every resource that a rule may name. Those without a constant guard
// what muster lacks, and are accepted so that Consul's policies load as they are.
var isNamed = map[Resource]bool{
	ACL: false, Audit: false, Operator: false, "keyring": false, Mesh: false, Peering: false,
	Agent: true, Job: true, Secret: true, Key: true, Node: true, Queue: true, Service: true, Session: true, "event": true, Query: true, "identity": true,
}

// Level is how much may be done. Each includes those below it, apart from Deny,
// which is highest because it wins when two policies have a rule for the same thing.
type Level int

// The levels.
const (
	Read Level = iota + 1
	// Submit adds applications to a queue, and manages those of its own user. For a job, it starts runs, which Write does not: see Rights.NeedToSubmit.
	Submit
	// Write is called admin in a queue rule.
	Write
	Deny
	// Garbled is that of intentions with an unknown word, which format 1 stored. It allows nothing.
	Garbled
)

func (r Resource) levels() map[string]Level {
	levels := map[string]Level{"deny": Deny, "read": Read, "write": Write}
	switch r {
	case Key:
		levels["list"] = Read
	case Queue:
		levels["submit"], levels["admin"] = Submit, Write
	case Job:
		levels["submit"] = Submit
	case Work:
		return map[string]Level{"deny": Deny, "logs": Read, "operate": Write}
	}
	return levels
}

func (r Resource) nameOf(level Level) string {
	switch {
	case r == Work && level == Read:
		return "logs"
	case r == Work:
		return "operate"
	case level == Read:
		return "read"
	case level == Submit:
		return "submit"
	case r == Queue:
		return "admin"
	}
	return "write"
}

// Target is what a rule is about: one name, or all that start with it.
type Target struct {
	Resource Resource
	Name     string
	Prefix   bool
}

// Rule gives a level on a target.
type Rule struct {
	Target
	Level Level
}

// Everything returns the rules that give a level on all resources.
func Everything(level Level) (rules []Rule) {
	for _, resource := range slices.Sorted(maps.Keys(isNamed)) {
		rules = append(rules, Rule{Target{resource, "", isNamed[resource]}, level})
	}
	return rules
}

// ReadOnly leaves out secrets, which would give much more than a view.
func ReadOnly() []Rule {
	return slices.DeleteFunc(Everything(Read), func(r Rule) bool { return r.Resource == Secret })
}

// IsInFirstFormat reports whether a server of format 1 can read the rule.
func (r Rule) IsInFirstFormat() bool {
	return !slices.Contains([]Resource{Audit, Job, Secret, Work}, r.Resource)
}

// Format writes rules in the syntax that Parse reads. Their names must need no escapes.
func Format(rules []Rule) string {
	var text strings.Builder
	for _, rule := range rules {
		word, level := string(rule.Resource), `"`+rule.Resource.nameOf(rule.Level)+`"`
		if rule.Prefix {
			word += "_prefix"
		}
		if isNamed[rule.Resource] {
			text.WriteString(word + ` "` + rule.Name + `" { policy = ` + level + " }\n")
		} else {
			text.WriteString(word + " = " + level + "\n")
		}
	}
	return text.String()
}

// Parse reads rules in HCL or JSON. An error is of kind structs.Invalid.
func Parse(text string) (rules []Rule, err error) {
	root, err := hcl1.Parse([]byte(text))
	for i := 0; err == nil && i < len(root.Items); i++ {
		rules, err = appendRules(rules, root.Items[i])
	}
	if err != nil {
		return nil, structs.Errorf(structs.Invalid, "Failed to parse ACL rules: %v", err)
	}
	return rules, nil
}

func appendRules(rules []Rule, item hcl1.Value) ([]Rule, error) {
	word, prefix := strings.CutSuffix(item.Key, "_prefix")
	resource := Resource(word)
	switch named, known := isNamed[resource]; {
	case !known || prefix && !named:
		return nil, item.Errorf("%q is not a kind of rule.%s", item.Key, structs.DidYouMean(item.Key, ruleWords()))
	case !named:
		level, err := parseLevel(resource, item)
		return append(rules, Rule{Target{Resource: resource}, level}), err
	}
	groups, err := item.Objects()
	for _, group := range groups {
		for _, named := range group.Items {
			level, inner, err := parseBody(resource, named)
			if err != nil {
				return nil, err
			}
			if rules = append(rules, Rule{Target{resource, named.Key, prefix}, level}); inner.Level != 0 {
				rules = append(rules, Rule{Target{inner.Resource, named.Key, prefix}, inner.Level})
			}
		}
	}
	return rules, err
}

// parseBody also returns the rule that is given within this one, if any.
func parseBody(resource Resource, named hcl1.Value) (level Level, inner Rule, err error) {
	bodies, _ := named.Objects() // a lone value has no policy, which is refused below
	for _, body := range bodies {
		for _, setting := range body.Items {
			switch {
			case setting.Key == "policy":
				level, err = parseLevel(resource, setting)
			case setting.Key == string(Work) && resource == Queue:
				inner.Resource = Work
				inner.Level, err = parseLevel(Work, setting)
			case setting.Key == string(Intention) && resource == Service && setting.Text != "":
				inner.Resource, inner.Level = Intention, cmp.Or(Intention.levels()[strings.ToLower(setting.Text)], Garbled)
			case setting.Key != string(Intention):
				err = setting.Errorf("a rule has no setting %q.%s", setting.Key, structs.DidYouMean(setting.Key, []string{"policy"}))
			}
			if err != nil {
				return 0, inner, err
			}
		}
	}
	if level == 0 {
		return 0, inner, named.Errorf(`write the rule with a name and a policy, as in %s "NAME" { policy = "read" }`, resource)
	}
	return level, inner, nil
}

func parseLevel(resource Resource, v hcl1.Value) (Level, error) {
	levels := resource.levels()
	if level, ok := levels[strings.ToLower(v.Text)]; ok {
		return level, nil
	}
	return 0, v.Errorf("the policy of a %s rule is one of %q, not %q", resource, slices.Sorted(maps.Keys(levels)), v.Text)
}

func ruleWords() (words []string) {
	for _, rule := range Everything(Read) {
		if words = append(words, string(rule.Resource)); rule.Prefix {
			words = append(words, string(rule.Resource)+"_prefix")
		}
	}
	return words
}
