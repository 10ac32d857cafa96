package command

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

// aclKind is what the commands for policies, roles and tokens differ in.
type aclKind[T any] struct {
	name string
	// identify returns a record's ID, and its name if it has one.
	identify func(*T) api.Link
	// edits declares the flags that set fields, and returns the function that applies those given.
	edits          func(*invocation) func(*T) error
	show           func(table, *T)
	headings       []string
	row            func(*T) []string
	list           func(*api.Client, context.Context) ([]*T, error)
	create, update func(*api.Client, context.Context, *T) (*T, error)
	remove         func(*api.Client, context.Context, string) error
}

func (k aclKind[T]) commands() []command {
	prefix := "acl " + k.name + " "
	return []command{
		{name: prefix + "create", summary: "Add a " + k.name, run: k.runCreate},
		{name: prefix + "list", summary: "List every " + k.name, run: k.runList},
		{name: prefix + "read", arguments: "[NAME|ID]", summary: "Show a " + k.name, run: k.runRead},
		{name: prefix + "update", arguments: "[NAME|ID]", summary: "Change the given fields of a " + k.name, run: k.runUpdate},
		{name: prefix + "delete", arguments: "[NAME|ID]", summary: "Remove a " + k.name, run: k.runDelete},
	}
}

// printer also takes Consul's -format=json.
func (k aclKind[T]) printer(in *invocation) (asJSON *bool, show func(*T, error) error) {
	asJSON = in.jsonFlag()
	in.flags.Func("format", "pretty or json, as in Consul", func(format string) error {
		if *asJSON = format == "json"; !*asJSON && format != "pretty" {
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

func (k aclKind[T]) runCreate(in *invocation) error {
	_, show := k.printer(in)
	edit, record := k.edits(in), new(T)
	if err := in.connect(0, 0); err != nil {
		return err
	}
	if err := edit(record); err != nil {
		return err
	}
	return show(k.create(in.client, in.ctx, record))
}

func (k aclKind[T]) runList(in *invocation) error {
	asJSON, _ := k.printer(in)
	if err := in.connect(0, 0); err != nil {
		return err
	}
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
}

func (k aclKind[T]) runRead(in *invocation) error {
	_, show := k.printer(in)
	return show(k.connectAndFind(in))
}

func (k aclKind[T]) runUpdate(in *invocation) error {
	_, show := k.printer(in)
	edit := k.edits(in)
	record, err := k.connectAndFind(in)
	if err != nil {
		return err
	}
	if err := edit(record); err != nil {
		return err
	}
	return show(k.update(in.client, in.ctx, record))
}

func (k aclKind[T]) runDelete(in *invocation) error {
	record, err := k.connectAndFind(in)
	if err != nil {
		return err
	}
	link := k.identify(record)
	if err := k.remove(in.client, in.ctx, link.ID); err != nil {
		return err
	}
	in.say("%s %s: deleted", k.name, cmp.Or(link.Name, link.ID))
	return nil
}

// connectAndFind returns the record that an argument names or, as in Consul, a flag.
func (k aclKind[T]) connectAndFind(in *invocation) (*T, error) {
	var wanted string
	in.flags.StringVar(&wanted, "id", "", "the "+k.name+"'s `ID`, or its start")
	if k.name == "token" {
		in.flags.StringVar(&wanted, "accessor-id", "", "the same as -id")
		in.flags.BoolFunc("self", "the token that this command sends", func(string) error {
			wanted = api.SelfToken
			return nil
		})
	} else if in.flags.Lookup("name") == nil {
		in.flags.String("name", "", "the "+k.name+"'s `name`")
	}
	if err := in.connect(0, 1); err != nil {
		return nil, err
	}
	if name := in.flags.Lookup("name"); len(in.args) > 0 {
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
		in.flags.Visit(func(f *flag.Flag) {
			if f.Name == name {
				*field = *value
			}
		})
	}
}

// listEdit declares repeatable flags that replace a list, and with "append-" before them add to it.
func listEdit[T any](in *invocation, parsers map[string]func(string) T) func(*[]T) {
	var (
		given   []T
		replace bool
	)
	for name, parse := range parsers {
		for _, prefix := range []string{"", "append-"} {
			usage := "a `value` for the list, which replaces the old one; may be repeated, and \"\" empties it"
			if prefix != "" {
				usage = "a `value` to add to the list"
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

func describeLinks(links api.Links, roles ...api.Link) string {
	var parts []string
	for _, policy := range links.Policies {
		parts = append(parts, policy.Name)
	}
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
