package command

import (
	"slices"
	"strings"

	"github.com/muster-cluster/muster/api"
)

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
