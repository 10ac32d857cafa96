package command

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/definition"
)

var _ = declare(sectionCatalog,
	command{name: "services list", summary: "List the services that are registered with the agent", setup: listServices},
	command{
		name: "services register", arguments: "[FILE...]", summary: "Register services with the agent, from files or flags", setup: registerServices,
		examples: []string{"muster services register -name db -port 5432", "muster services register db.hcl"},
	},
	command{
		name: "services deregister", arguments: "[FILE...]", summary: "Remove services from the agent", setup: deregisterServices,
		examples: []string{"muster services deregister -id db"},
	},
)

func listServices(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(0, 0, func() error {
		services, err := in.client.AgentServices(in.ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(in.stdout, services)
		}
		t := newTable(in.stdout, "ID", "Service", "Address", "Port", "Tags")
		defer t.end()
		for _, id := range slices.Sorted(maps.Keys(services)) {
			s := services[id]
			t.row(id, s.Service, s.Address, strconv.Itoa(s.Port), strings.Join(s.Tags, ","))
		}
		return nil
	})
}

func registerServices(in *invocation) action {
	return in.withServices("-name", in.serviceFlags(), func(services []definition.Service) error {
		for _, s := range services {
			body, err := json.Marshal(s)
			if err == nil {
				err = in.client.RegisterService(in.ctx, body)
			}
			if err != nil {
				return err
			}
			in.say("Registered service: %s", s.Name)
			if warning := structs.ServiceNameWarning(s.Name); warning != "" {
				in.warn("%s", warning)
			}
		}
		return nil
	})
}

func deregisterServices(in *invocation) action {
	var flagged definition.Service
	in.flags.StringVar(&flagged.ID, "id", "", "the service's `ID`")
	return in.withServices("-id", &flagged, func(services []definition.Service) error {
		var failures []error
		for _, s := range services {
			if err := in.client.DeregisterService(in.ctx, s.ID); err != nil {
				failures = append(failures, err)
			} else {
				in.say("Deregistered service: %s", cmp.Or(s.Name, s.ID))
			}
		}
		return errors.Join(failures...)
	})
}

// withServices is connect for a command that acts on the services of the files, or else on the one that the flags describe.
func (in *invocation) withServices(mainFlag string, flagged *definition.Service, run func([]definition.Service) error) action {
	return in.connect(0, many, func() error {
		services, err := in.readServices(mainFlag, flagged)
		if err != nil {
			return err
		}
		return run(services)
	})
}

func (in *invocation) readServices(mainFlag string, flagged *definition.Service) ([]definition.Service, error) {
	switch {
	case reflect.ValueOf(*flagged).IsZero() == (len(in.args) == 0):
		return nil, in.misused("give either files or %s", mainFlag)
	case len(in.args) == 0:
		return []definition.Service{*flagged}, nil
	}
	var files definition.Set
	for _, path := range in.args {
		if err := files.AddPath(path); err != nil {
			return nil, err
		}
	}
	if len(files.Services) == 0 {
		return nil, fmt.Errorf("no service is defined in %s; write a service block", strings.Join(in.args, ", "))
	}
	if len(files.Checks) > 0 {
		return nil, fmt.Errorf("%s has %s outside any service, which this command cannot take; move each into its service's block, or into the agent's config",
			strings.Join(in.args, ", "), structs.Plural(len(files.Checks), "check"))
	}
	return files.Services, nil
}

func (in *invocation) serviceFlags() *definition.Service {
	s := &definition.Service{}
	in.flags.StringVar(&s.Name, "name", "", "the service's `name`")
	in.flags.StringVar(&s.ID, "id", "", "the instance's `ID` (default the name)")
	in.flags.StringVar(&s.Address, "address", "", "its `address` (default the node's)")
	in.flags.IntVar(&s.Port, "port", 0, "its `port`")
	in.flags.StringVar(&s.SocketPath, "socket", "", "the `path` of its Unix socket, instead of a port")
	in.flags.StringVar((*string)(&s.Kind), "kind", "", "its `kind`, for a gateway")
	in.flags.Func("tag", "a `tag`; may be repeated", func(tag string) error {
		s.Tags = append(s.Tags, tag)
		return nil
	})
	in.flags.Func("meta", "a `KEY=VALUE`; may be repeated", addPair(&s.Meta, func(value string) (string, error) { return value, nil }))
	in.flags.Func("tagged-address", "a `TAG=HOST[:PORT]`; may be repeated", addPair(&s.TaggedAddresses, parseServiceAddress))
	return s
}

func addPair[T any](pairs *map[string]T, parse func(string) (T, error)) func(string) error {
	return func(pair string) (err error) {
		key, text, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("it lacks '='")
		}
		if _, twice := (*pairs)[key]; twice {
			return fmt.Errorf("%q is given twice, and can have one value", key)
		} else if *pairs == nil {
			*pairs = map[string]T{}
		}
		(*pairs)[key], err = parse(text)
		return err
	}
}

func parseServiceAddress(text string) (structs.ServiceAddress, error) {
	if host, digits, err := net.SplitHostPort(text); err == nil {
		port, err := strconv.ParseUint(digits, 10, 16)
		return structs.ServiceAddress{Address: host, Port: int(port)}, err
	}
	return structs.ServiceAddress{Address: text}, nil
}
