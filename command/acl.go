package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

// aclKind is what the commands for policies, roles and tokens differ in.
type aclKind[T any] struct {
	name string
	// exampleFlags create a record in the help, and exampleName finds it.
	exampleFlags, exampleName string
	// identify returns a record's ID, and its name if it has one.
	identify func(*T) api.Link
	// edits declares the flags that set fields, and returns the function that applies those given.
	edits          func(*invocation) func(*T) error
	show           func(*table, *T)
	headings       []string
	row            func(*T) []string
	list           func(*api.Client, context.Context) ([]*T, error)
	create, update func(*api.Client, context.Context, *T) (*T, error)
	remove         func(*api.Client, context.Context, string) error
}

func (k aclKind[T]) commands() []command {
	verb := func(verb, arguments, summary, example string, setup func(*invocation) action) command {
		name := "acl " + k.name + " " + verb
		return command{name: name, arguments: arguments, summary: summary + k.name, setup: setup, examples: []string{strings.TrimSpace("muster " + name + " " + example)}}
	}
	return []command{
		verb("create", "", "Add a ", k.exampleFlags, k.runCreate),
		verb("list", "", "List every ", "", k.runList),
		verb("read", "[NAME|ID]", "Show a ", k.exampleName, k.runRead),
		verb("update", "[NAME|ID]", "Change the given fields of a ", k.exampleName+" -description shop", k.runUpdate),
		verb("delete", "[NAME|ID]", "Remove a ", k.exampleName, k.runDelete),
	}
}

// printer also takes Consul's -format=json.
func (k aclKind[T]) printer(in *invocation) (asJSON *bool, show func(*T, error) error) {
	asJSON = in.jsonFlag()
	in.flags.Func("format", "pretty or json, as in Consul", func(format string) error {
		if *asJSON = strings.EqualFold(format, "json"); !*asJSON && !strings.EqualFold(format, "pretty") {
			return fmt.Errorf("%q is neither pretty nor json", format)
		}
		return nil
	})
	return asJSON, func(record *T, err error) error {
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(in.stdout, record)
		}
		t := newTable(in.stdout)
		defer t.end()
		k.show(t, record)
		return nil
	}
}

func (k aclKind[T]) runCreate(in *invocation) action {
	_, show := k.printer(in)
	edit, record := k.edits(in), new(T)
	return in.connect(0, 0, func() error {
		if err := edit(record); err != nil {
			return err
		}
		return show(k.create(in.client, in.ctx, record))
	})
}

func (k aclKind[T]) runList(in *invocation) action {
	asJSON, _ := k.printer(in)
	return in.connect(0, 0, func() error {
		records, err := k.list(in.client, in.ctx)
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(in.stdout, records)
		}
		t := newTable(in.stdout, k.headings...)
		defer t.end()
		for _, record := range records {
			t.row(k.row(record)...)
		}
		return nil
	})
}

func (k aclKind[T]) runRead(in *invocation) action {
	_, show := k.printer(in)
	return k.withRecord(in, func(record *T) error { return show(record, nil) })
}

func (k aclKind[T]) runUpdate(in *invocation) action {
	_, show := k.printer(in)
	edit := k.edits(in)
	return k.withRecord(in, func(record *T) error {
		if err := edit(record); err != nil {
			return err
		}
		return show(k.update(in.client, in.ctx, record))
	})
}

func (k aclKind[T]) runDelete(in *invocation) action {
	return k.withRecord(in, func(record *T) error {
		link := k.identify(record)
		if err := k.remove(in.client, in.ctx, link.ID); err != nil {
			return err
		}
		in.say("%s %s: deleted", k.name, cmp.Or(link.Name, link.ID))
		return nil
	})
}

func describeLinks(links api.Links, roles ...api.Link) string {
	parts := structs.Each(links.Policies, func(policy api.Link) string { return policy.Name })
	for _, role := range roles {
		parts = append(parts, "role "+role.Name)
	}
	for _, identity := range links.ServiceIdentities {
		parts = append(parts, "service "+identity.ServiceName)
	}
	for _, identity := range links.NodeIdentities {
		parts = append(parts, "node "+identity.NodeName)
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

// withRecord is connect for a command that acts on the record that an argument names or, as in Consul, a flag.
func (k aclKind[T]) withRecord(in *invocation, run func(*T) error) action {
	var wanted string
	in.flags.StringVar(&wanted, "id", "", "the "+k.name+"'s `ID`, or its start")
	self, naming := false, []string{"id", "accessor-id", "self"}
	if k.name == "token" {
		in.flags.StringVar(&wanted, "accessor-id", "", "the same as -id")
		in.flags.BoolVar(&self, "self", false, "the token that this command sends")
	} else if in.flags.Lookup("name") == nil { // an update has one, which beside another name renames
		naming = append(naming, "name")
		in.flags.String("name", "", "the "+k.name+"'s `name`")
	}
	return in.connect(0, 1, func() error {
		record, err := k.named(in, wanted, self, naming)
		if err != nil {
			return err
		}
		return run(record)
	})
}

func (k aclKind[T]) named(in *invocation, wanted string, self bool, naming []string) (*T, error) {
	if err := in.refuseTwoNames(k.name, naming...); err != nil {
		return nil, err
	}
	if name := in.flags.Lookup("name"); self {
		wanted = api.SelfToken
	} else if len(in.args) > 0 {
		wanted = in.args[0]
	} else if name != nil {
		wanted = cmp.Or(wanted, name.Value.String())
	}
	if wanted == "" {
		return nil, in.misused("say which %s", k.name)
	}
	if k.name == "token" && wanted == api.SelfToken {
		token, err := in.client.Token(in.ctx, wanted)
		return any(token).(*T), err
	}
	return k.find(in, wanted)
}

func (k aclKind[T]) find(in *invocation, wanted string) (*T, error) {
	records, err := k.list(in.client, in.ctx)
	if err != nil {
		return nil, err
	}
	var (
		names   []string
		matches []*T
	)
	for _, record := range records {
		link := k.identify(record)
		if names = append(names, link.Name); strings.EqualFold(link.Name, wanted) {
			return record, nil
		} else if strings.HasPrefix(link.ID, wanted) && len(wanted) >= shortestID {
			matches = append(matches, record)
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("there is no such %s; `muster acl %[1]s list` shows them.%s", k.name, structs.DidYouMean(wanted, names))
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%d IDs start with %q; give more of it", len(matches), wanted)
}

// shortestID keeps a mistyped name from matching the start of an ID.
const shortestID = 6

// textEdit declares a flag, and returns the function that sets a field if it was given.
func textEdit(in *invocation, name, usage string) func(*string) {
	value := in.flags.String(name, "", usage)
	return func(field *string) {
		if in.given(name) != nil {
			*field = *value
		}
	}
}

// listEdit declares repeatable flags that replace a list, and with "append-" before them add to it.
func listEdit[T any](in *invocation, parsers map[string]func(string) T) func(*[]T) {
	var (
		given   []T
		replace bool
	)
	for name, parse := range parsers {
		noun := strings.ReplaceAll(name, "-", " ")
		for _, prefix := range []string{"", "append-"} {
			usage := "a " + noun + " that it is to have, in place of all before; may be repeated, and \"\" gives none"
			if prefix != "" {
				usage = "a " + noun + " to add to those that it has; may be repeated"
			}
			in.flags.Func(prefix+name, usage, func(text string) error {
				if replace = replace || prefix == ""; text != "" {
					given = append(given, parse(text))
				}
				return nil
			})
		}
	}
	return func(list *[]T) {
		if replace {
			*list = nil
		}
		*list = slices.Concat(*list, given)
	}
}

func linkEdit(in *invocation, what string) func(*[]api.Link) {
	return listEdit(in, map[string]func(string) api.Link{
		what + "-id":   func(id string) api.Link { return api.Link{ID: id} },
		what + "-name": func(name string) api.Link { return api.Link{Name: name} },
	})
}

func linksEdit(in *invocation) func(*api.Links) {
	policies := linkEdit(in, "policy")
	services := listEdit(in, map[string]func(string) api.ServiceIdentity{"service-identity": func(text string) api.ServiceIdentity {
		name, datacenters, _ := strings.Cut(text, ":")
		return api.ServiceIdentity{ServiceName: name, Datacenters: strings.FieldsFunc(datacenters, func(r rune) bool { return r == ',' })}
	}})
	nodes := listEdit(in, map[string]func(string) api.NodeIdentity{"node-identity": func(text string) api.NodeIdentity {
		name, datacenter, _ := strings.Cut(text, ":")
		return api.NodeIdentity{NodeName: name, Datacenter: datacenter}
	}})
	return func(links *api.Links) {
		policies(&links.Policies)
		services(&links.ServiceIdentities)
		nodes(&links.NodeIdentities)
	}
}
