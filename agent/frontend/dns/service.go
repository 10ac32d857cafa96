package dns

import (
	"context"
	"encoding/hex"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/structs"
)

const maxNameServers = 3

func (z zone) lookUpService(ctx context.Context, question dns.Question, s subject) result {
	instances, err := z.healthy(ctx, s)
	switch {
	case err != nil:
		return failure(err)
	case len(instances) == 0:
		return z.absent(z.leadsToOthers(ctx, s))
	}
	return z.serve(ctx, question, instances, z.ttlOf(s.name))
}

func (z zone) serve(ctx context.Context, question dns.Question, instances []entry, ttl time.Duration) result {
	if question.Qtype == dns.TypeSRV {
		return z.orNoData(z.serviceLocations(ctx, question.Name, instances, ttl))
	}
	return z.orNoData(result{answer: z.serviceAddresses(ctx, question, instances, ttl)})
}

// leadsToOthers reports whether a name is the end of another: the _TAG of _NAME._TAG, or the end of a tag with dots.
func (z zone) leadsToOthers(ctx context.Context, s subject) bool {
	if s.tag == "" {
		return s.kind == kindService && s.name[0] == '_'
	}
	all, _ := z.healthy(ctx, subject{kind: s.kind, name: s.name, peer: s.peer}) // a failure leaves none
	return slices.ContainsFunc(all, func(e entry) bool {
		return slices.ContainsFunc(e.service.Tags, func(tag string) bool { return strings.HasSuffix(structs.Fold(tag), "."+s.tag) })
	})
}

// healthy returns the instances that may be served, shuffled.
func (z zone) healthy(ctx context.Context, s subject) ([]entry, error) {
	live, err := z.catalog.instances(ctx, z.Settings, s)
	chosen := make([]entry, 0, len(live))
	for _, e := range live {
		if e.warning && z.OnlyPassing {
			continue
		} else if s.tag == "" || e.service.HasTags([]string{s.tag}) {
			chosen = append(chosen, e)
		} else if port := portNamed(e.service, s.tag); port != 0 {
			e.service = new(*e.service)
			e.service.Port = port
			chosen = append(chosen, e)
		}
	}
	shuffle(chosen)
	return chosen, err
}

// portNamed lets the name of a container's port stand where a tag would. It returns 0 if there is none.
func portNamed(service *structs.NodeService, name string) int {
	if i := slices.IndexFunc(service.Ports, func(p structs.ServicePort) bool { return p.Name == name }); i >= 0 && service.Owner == structs.OwnedByContainer {
		return service.Ports[i].Port
	}
	return 0
}

func shuffle[T any](items []T) {
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}

// serviceAddresses gives each distinct IP address. A CNAME must stand alone, so a
// host name is given only when there is none.
func (z zone) serviceAddresses(ctx context.Context, question dns.Question, instances []entry, ttl time.Duration) []dns.RR {
	var (
		records []dns.RR
		host    string
		seen    = map[netip.Addr]bool{}
	)
	for _, e := range instances {
		address := e.addressUnder(question.Name, question.Qtype)
		if ip := parseIP(address); ip.IsValid() && !seen[ip] {
			seen[ip] = true
			records = append(records, addressRecords(question, ip, ttl)...)
		} else if !ip.IsValid() && host == "" && isHostName(address) {
			host = address
		}
		if n := len(records); n > z.maxAnswers() || n > 0 && n == z.ARecordLimit {
			break
		}
	}
	if len(records) == 0 {
		return z.aliasRecords(ctx, question, host, ttl)
	}
	return records
}

// serviceLocations gives an SRV record for each distinct target and port. As in
// Consul each brings its own additional records, even if another has the same.
func (z zone) serviceLocations(ctx context.Context, name string, instances []entry, ttl time.Duration) result {
	var r result
	seen := map[dns.SRV]bool{}
	for _, e := range instances {
		target, ip := z.target(e, name)
		srv := dns.SRV{Hdr: header(name, dns.TypeSRV, ttl), Priority: 1, Port: uint16(e.service.Port), Target: target}
		if target == "" || seen[srv] {
			continue
		}
		seen[srv] = true
		srv.Weight = e.weight()
		r.answer = append(r.answer, &srv)
		r.extra = append(r.extra, z.glue(ctx, target, ip, ttl)...)
		if node := z.nameOfNode(e.node); !z.DisableNodeMetaTXT && len(e.node.Meta) > 0 && isHostName(node) {
			r.extra = append(r.extra, metaRecords(node, e.node, ttl)...)
		}
		if len(r.answer) > z.maxAnswers() {
			break
		}
	}
	return r
}

// target returns the name by which an instance is reached, or "" if it can have
// none, and its IP address unless that is for another name to give.
func (z zone) target(e entry, asked string) (string, netip.Addr) {
	address := e.addressUnder(asked, dns.TypeSRV)
	ip, node := parseIP(address), z.nameOfNode(e.node)
	switch {
	case ip.IsValid() && address != e.service.Address && isHostName(node):
		return node, ip
	case ip.IsValid():
		return z.nameOf(kindAddr, hex.EncodeToString(ip.AsSlice())), ip
	case isHostName(address):
		return dns.Fqdn(address), ip
	}
	return "", ip
}

// glue returns a target's addresses, to spare the client a second query.
func (z zone) glue(ctx context.Context, target string, ip netip.Addr, ttl time.Duration) []dns.RR {
	if !ip.IsValid() {
		return z.resolve(ctx, target, dns.TypeA)
	}
	return addressRecords(dns.Question{Name: target, Qtype: dns.TypeANY}, ip, ttl)
}

// lookUpNameServers names some of the healthy servers.
func (z zone) lookUpNameServers(ctx context.Context) result {
	servers, err := z.healthy(ctx, subject{kind: kindService, name: structs.ServerService})
	if err != nil {
		return failure(err)
	}
	var r result
	for _, e := range servers {
		if target, ip := z.target(e, z.origin); ip.IsValid() && len(r.answer) < maxNameServers {
			r.answer = append(r.answer, &dns.NS{Hdr: header(z.origin, dns.TypeNS, z.NodeTTL), Ns: target})
			r.extra = append(r.extra, z.glue(ctx, target, ip, z.NodeTTL)...)
		}
	}
	return r
}

func (e entry) weight() uint16 {
	if e.warning {
		return uint16(e.service.Weights.Warning)
	}
	return uint16(e.service.Weights.Passing)
}

// addressUnder is address, except that an instance whose address is the very name
// that was asked for is reached at its node.
func (e entry) addressUnder(asked string, qtype uint16) string {
	if strings.EqualFold(strings.TrimSuffix(e.service.Address, "."), strings.TrimSuffix(asked, ".")) {
		e.service = nil
	}
	return e.address(qtype)
}
