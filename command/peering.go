package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionCluster,
	command{
		name: "peering generate-token", arguments: "PEER", summary: "Print a token with which another cluster can peer with this one, once", setup: generatePeeringToken,
		examples: []string{"muster peering generate-token us > us.token"},
	},
	command{
		name: "peering establish", arguments: "PEER FILE", summary: "Peer with the cluster whose token is in a file, or with - on standard input", setup: establishPeering,
		examples: []string{"muster peering establish eu us.token"},
	},
	command{
		name: "peering list", summary: "List the peers, with their state and lag", setup: listPeerings,
		examples: []string{"muster peering list"},
	},
	command{
		name: "peering export", arguments: "SERVICE PEER", summary: "Let a peer see a service of the catalog, or with -remove no longer", setup: exportService,
		examples: []string{"muster peering export billing us", "muster peering export -remove billing us"},
	},
	command{
		name: "peering delete", arguments: "PEER", summary: "End a peering, for both clusters", setup: deletePeering,
		examples: []string{"muster peering delete us"},
	},
)

func (in *invocation) peeringFlags() *api.PeeringRequest {
	request := &api.PeeringRequest{}
	in.flags.Func("meta", "a note, as `KEY=VALUE`, by which Agones' policySelector can pick the peer; may be repeated",
		addPair(&request.Meta, func(value string) (string, error) { return value, nil }))
	return request
}

func generatePeeringToken(in *invocation) action {
	request := in.peeringFlags()
	in.flags.Func("server-external-addresses", "the `HOST:PORT,…` at which the peer reaches the servers' port (default their own addresses)", func(list string) error {
		request.ServerExternalAddresses = append(request.ServerExternalAddresses, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
		return nil
	})
	return in.connect(1, 1, func() error {
		request.PeerName = in.args[0]
		token, err := in.client.GeneratePeeringToken(in.ctx, *request)
		if err == nil {
			in.say("%s", token)
		}
		return err
	})
}

func establishPeering(in *invocation) action {
	request := in.peeringFlags()
	return in.connect(2, 2, func() (err error) {
		const longestPath = 200
		if len(in.args[1]) > longestPath && strings.HasPrefix(in.args[1], "eyJ") {
			return errors.New("that is the token itself, which others on this machine could read here; give a file that has it, or - and pipe it in")
		}
		request.PeerName = in.args[0]
		if request.PeeringToken, err = in.readPeeringToken(in.args[1]); err != nil {
			return err
		} else if err := in.client.EstablishPeering(in.ctx, *request); err != nil {
			return err
		}
		in.say("peering %s: established", in.args[0])
		return nil
	})
}

func listPeerings(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(0, 0, func() error {
		peerings, _, err := in.client.Peerings(in.ctx, api.Query{})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, peerings)
		case len(peerings) == 0:
			in.say("There are no peerings; `muster peering generate-token` begins one.")
			return nil
		}
		t := newTable(in.stdout, "Peer", "Datacenter", "State", "Lag", "Imports", "Exports", "Note")
		defer t.end()
		for _, p := range peerings {
			s, lag := p.StreamStatus, ""
			if s.Connected {
				lag = time.Duration(s.Lag).Round(time.Millisecond).String()
			}
			t.row(p.Name, p.Remote.Datacenter, strings.ToLower(string(p.State)), lag, someOf(s.ImportedServices), someOf(s.ExportedServices), p.Trouble)
		}
		return nil
	})
}

func someOf(services []string) string {
	if len(services) > 3 {
		return structs.Plural(len(services), "service")
	}
	return strings.Join(services, ",")
}

func exportService(in *invocation) action {
	remove := in.flags.Bool("remove", false, "take the export back")
	return in.connect(2, 2, func() error {
		const tries = 10
		service, peer := structs.Fold(in.args[0]), api.Consumer{Peer: in.args[1]}
		if _, err := in.client.Peering(in.ctx, peer.Peer); api.CodeOf(err) == api.NotFound && !*remove && peer.Peer != structs.AnyPeer {
			return err
		}
		for range tries {
			list, err := in.client.ExportedServices(in.ctx)
			if err != nil {
				return err
			}
			if !*remove {
				list.Services = withExport(list.Services, service, peer)
			} else if !removeExport(&list, service, peer) {
				return fmt.Errorf("the list does not export %q to %q; if its fleet does, change that one's export_to", service, peer.Peer)
			}
			if saved, err := in.client.SetExportedServices(in.ctx, list); err != nil {
				return err
			} else if saved {
				return in.reportExport(service, peer.Peer, *remove)
			}
		}
		return errors.New("others keep changing the list of exports; try again")
	})
}

func (in *invocation) reportExport(service, peer string, isRemoved bool) error {
	if !isRemoved {
		in.say("service %s: exported to %s", service, peer)
		return nil
	}
	p, _ := in.client.Peering(in.ctx, peer) // one that is gone gets nothing
	if still := p.StreamStatus.ExportedServices; slices.Contains(still, service) || slices.Contains(still, structs.AnyService) {
		return fmt.Errorf(`the entry is removed, but %s still gets %q, by an entry with "*" or its fleet's export_to; remove that too`, peer, service)
	}
	in.say("service %s: no longer exported to %s", service, peer)
	return nil
}

func withExport(services []api.ExportedService, name string, peer api.Consumer) []api.ExportedService {
	i := slices.IndexFunc(services, func(s api.ExportedService) bool { return s.Name == name })
	if i < 0 {
		return append(services, api.ExportedService{Name: name, Consumers: []api.Consumer{peer}})
	} else if !slices.Contains(services[i].Consumers, peer) {
		services[i].Consumers = append(services[i].Consumers, peer)
	}
	return services
}

func removeExport(list *api.ExportedServices, name string, peer api.Consumer) (found bool) {
	for i, s := range list.Services {
		if at := slices.Index(s.Consumers, peer); s.Name == name && at >= 0 {
			list.Services[i].Consumers, found = slices.Delete(s.Consumers, at, at+1), true
		}
	}
	list.Services = slices.DeleteFunc(list.Services, func(s api.ExportedService) bool { return len(s.Consumers) == 0 })
	return found
}

func deletePeering(in *invocation) action {
	return in.connect(1, 1, func() error {
		err := in.client.DeletePeering(in.ctx, in.args[0])
		if err == nil {
			in.say("peering %s: deleted", in.args[0])
		}
		return err
	})
}

func (in *invocation) readPeeringToken(path string) (string, error) {
	const maxBytes = 64 << 10
	if path == "-" {
		text, err := textfile.ReadFrom(in.stdin, maxBytes)
		return string(text), err
	}
	text, err := textfile.Read(path, maxBytes)
	return string(text), err
}
