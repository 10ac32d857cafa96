package acl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Grant is who a caller is, and all the rules that apply to it.
type Grant struct {
	// Accessor names the token, and is no secret.
	Accessor string
	// User owns what the caller submits.
	User  string
	Rules []Rule
	// Expires is when the token does, if it does.
	Expires structs.Time
}

// Expired reports whether the grant is over.
func (g Grant) Expired(now structs.Time) bool { return g.Expires != 0 && now >= g.Expires }

// Rights answers questions about a Grant. It never changes. What no rule allows is denied.
type Rights struct {
	Grant
	levels map[Target]Level
	// prefixLengths holds the lengths of each resource's prefixes, longest first.
	prefixLengths map[Resource][]int
	all           bool
}

// Compile indexes the rules.
func (g Grant) Compile() *Rights {
	r := &Rights{Grant: g, levels: map[Target]Level{}, prefixLengths: map[Resource][]int{}}
	for _, rule := range g.Rules {
		rule.Name = rule.Resource.canonical(rule.Name)
		r.levels[rule.Target] = max(r.levels[rule.Target], rule.Level)
		if lengths := r.prefixLengths[rule.Resource]; rule.Prefix && !slices.Contains(lengths, len(rule.Name)) {
			r.prefixLengths[rule.Resource] = append(lengths, len(rule.Name))
		}
	}
	for _, lengths := range r.prefixLengths {
		slices.SortFunc(lengths, func(a, b int) int { return b - a })
	}
	r.all = !slices.ContainsFunc(Everything(Write), func(rule Rule) bool { return r.levels[rule.Target] != Write }) &&
		!slices.ContainsFunc(g.Rules, func(rule Rule) bool {
			return rule.Resource != Work && rule.Resource != Intention && r.level(rule.Resource, rule.Name, !rule.Prefix) != Write
		})
	return r
}

var unlimited = Grant{Rules: Everything(Write)}.Compile()

// Unlimited returns rights to everything.
func Unlimited(accessor, user string) *Rights {
	r := *unlimited
	r.Accessor, r.User = accessor, user
	return &r
}

// IsUnlimited reports whether nothing is denied.
func (r *Rights) IsUnlimited() bool { return r.all }

// canonical folds the names that the catalog compares without case, or "DB" would get round a rule for "db".
func (r Resource) canonical(name string) string {
	if r == Key || r == Queue || r == Secret || r == Work {
		return name
	}
	return structs.Fold(name)
}

// level is that of the rule for the name itself, or else of the longest prefix.
func (r *Rights) level(resource Resource, name string, exact bool) Level {
	return cmp.Or(r.ruleFor(resource, name, exact), Deny)
}

// ruleFor is level, but 0 if no rule applies.
func (r *Rights) ruleFor(resource Resource, name string, exact bool) Level {
	if resource != Intention {
		return r.levels[r.targetFor(resource, name, exact)]
	}
	// As in Consul, whoever may see a service may read its intentions, unless the same rule says otherwise.
	service := r.targetFor(Service, name, exact)
	if given := r.levels[Target{Intention, service.Name, service.Prefix}]; given != 0 || !r.levels[service].includes(Read) {
		return min(given, Deny)
	}
	return Read
}

// targetFor returns that of the rule which applies, or one that has none.
func (r *Rights) targetFor(resource Resource, name string, exact bool) Target {
	name = resource.canonical(name)
	if target := (Target{resource, name, false}); exact && r.levels[target] != 0 {
		return target
	}
	for _, length := range r.prefixLengths[resource] {
		if target := (Target{resource, name[:min(length, len(name))], true}); r.levels[target] != 0 {
			return target
		}
	}
	return Target{resource, name, true}
}

// NeedIntention is Need for the intentions of a destination. To read those of "*" takes the right to some, and to write them the right to all.
func (r *Rights) NeedIntention(destination string, level Level) error {
	if destination != structs.AnyService {
		return r.Need(Intention, destination, level)
	}
	some, all := false, r.level(Intention, "", false).includes(level)
	for target := range r.levels {
		if target.Resource == Service {
			allowed := r.level(Intention, target.Name, !target.Prefix).includes(level)
			some, all = some || allowed, all && allowed
		}
	}
	if r.all || all || some && level == Read {
		return nil
	}
	return r.Refuse("lacks permission 'intentions:%s' on every service", Intention.nameOf(level))
}

// Mentions reports whether any rule applies to a name, if only to deny it.
func (r *Rights) Mentions(resource Resource, name string) bool {
	return r.ruleFor(resource, name, true) != 0
}

// AllowsOrOperator is Allows for a resource without names, for which the operator's rule stands in unless it has its own.
func (r *Rights) AllowsOrOperator(resource Resource, level Level) bool {
	return r.Allows(resource, "", level) || !r.Mentions(resource, "") && r.Allows(Operator, "", level)
}

// NeedAllOf refuses unless all that other allows is allowed. A level can change only at a name that one of the two has a rule for.
func (r *Rights) NeedAllOf(other *Rights) error {
	rules := slices.Concat(other.Rules, r.Rules)
	for _, rule := range rules {
		if rule.Resource == Service {
			rules = append(rules, Rule{Target: Target{Intention, rule.Name, rule.Prefix}})
		}
	}
	for _, rule := range rules {
		for _, exact := range []bool{true, false} {
			// Whoever writes policies could give itself the rule.
			if rule.Resource == Job && other.submits(rule.Name, exact) && !r.submits(rule.Name, exact) && !r.Allows(ACL, "", Write) {
				return r.Refuse("lacks permission 'job:submit' on %q", rule.Name+map[bool]string{false: "…"}[exact])
			}
			given := other.level(rule.Resource, rule.Name, exact)
			isAdmin := rule.Resource == Work && r.level(Queue, rule.Name, exact) == Write
			if given != Deny && !r.all && !isAdmin && !r.level(rule.Resource, rule.Name, exact).includes(given) {
				return r.Refuse("lacks permission '%s:%s' on %q", rule.Resource, rule.Resource.nameOf(given), rule.Name+map[bool]string{false: "…"}[exact || !isNamed[rule.Resource]])
			}
		}
	}
	return nil
}

func (l Level) includes(needed Level) bool { return l < Deny && l >= needed }

// Allows reports whether the named thing may be used at a level.
func (r *Rights) Allows(resource Resource, name string, level Level) bool {
	return r.all || r.level(resource, name, true).includes(level)
}

// Need is Allows, with an error of kind structs.Denied for an answer.
func (r *Rights) Need(resource Resource, name string, level Level) error {
	if r.Allows(resource, name, level) {
		return nil
	}
	on := ""
	if isNamed[resource] || resource == Work || resource == Intention {
		on = fmt.Sprintf(" on %q", name)
	}
	return r.Refuse("lacks permission '%s:%s'%s", resource, resource.nameOf(level), on)
}

// NeedAny refuses a caller to whom no name at all is allowed, and who would get only empty lists.
func (r *Rights) NeedAny(resource Resource, level Level) error {
	for target, given := range r.levels {
		if target.Resource == resource && given.includes(level) {
			return nil
		}
	}
	return r.Refuse("lacks permission '%s:%s'", resource, resource.nameOf(level))
}

// NeedAll is Need for every name that starts with prefix.
func (r *Rights) NeedAll(resource Resource, prefix string, level Level) error {
	allowed := r.level(resource, prefix, false).includes(level)
	for target, given := range r.levels {
		if target.Resource == resource && strings.HasPrefix(target.Name, resource.canonical(prefix)) && !given.includes(level) {
			allowed = false
		}
	}
	if allowed {
		return nil
	}
	return r.Refuse("lacks permission '%s:%s' on all that starts with %q", resource, resource.nameOf(level), prefix)
}

// Refuse returns a denial that says what the token does, such as "lacks permission". It
// starts with the words that Consul's clients look for.
func (r *Rights) Refuse(format string, args ...any) error {
	if r.Accessor == structs.AnonymousID {
		return structs.Errorf(structs.Denied, "Permission denied: anonymous token %s; send a token, as by setting MUSTER_TOKEN or MUSTER_TOKEN_FILE",
			fmt.Sprintf(format, args...))
	}
	return structs.Errorf(structs.Denied, "Permission denied: token with AccessorID '%s' %s; an administrator can attach a policy that gives it",
		r.Accessor, fmt.Sprintf(format, args...))
}

// CatalogReader is what a caller on loopback has without a token.
var CatalogReader = []Rule{{Target{Node, "", true}, Read}, {Target{Service, "", true}, Read}}

// Implied returns the rules that service and node identities stand for.
func Implied(links structs.Links, datacenter string) (rules []Rule) {
	for _, identity := range links.ServiceIdentities {
		if !CountsIn(datacenter, identity.Datacenters...) {
			continue
		}
		name := identity.ServiceName
		rules = append(rules, Rule{Target{Service, name, false}, Write}, Rule{Target{Service, name + "-sidecar-proxy", false}, Write})
		rules = append(rules, CatalogReader...)
	}
	for _, identity := range links.NodeIdentities {
		if CountsIn(datacenter, cmp.Or(identity.Datacenter, datacenter)) {
			rules = append(rules, Rule{Target{Node, identity.NodeName, false}, Write}, Rule{Target{Service, "", true}, Read})
		}
	}
	return rules
}

// CountsIn reports whether rules that are limited to some datacenters, or to none, count in this one.
func CountsIn(datacenter string, limitedTo ...string) bool {
	return len(limitedTo) == 0 || slices.ContainsFunc(limitedTo, func(other string) bool { return strings.EqualFold(other, datacenter) })
}

// NeedToSubmit takes a rule that says "submit" itself. One that says "write" only reserves a
// name for a team, whose members must not thereby run each other's jobs, with each other's secrets.
func (r *Rights) NeedToSubmit(job string) error {
	if r.submits(job, true) {
		return nil
	}
	return r.Refuse("lacks permission 'job:submit' on %q", job)
}

func (r *Rights) submits(job string, exact bool) bool {
	return r.all || r.level(Job, job, exact).includes(Submit) && slices.ContainsFunc(r.Rules, func(rule Rule) bool {
		return rule.Resource == Job && rule.Level == Submit && (rule.Prefix && strings.HasPrefix(job, rule.Name) || exact && rule.Name == job)
	})
}
