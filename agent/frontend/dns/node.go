package dns

import (
	"context"
	"net/netip"

	"github.com/miekg/dns"
)

// lookUpNode, like Consul, gives no SOA for a node that lacks the type of record.
func (z zone) lookUpNode(ctx context.Context, question dns.Question, name string) result {
	node, err := z.catalog.node(ctx, z.Settings, name)
	switch {
	case err != nil:
		return failure(err)
	case node == nil:
		all, _ := z.catalog.nodes(ctx, z.Settings) // without the list, no name lies below it
		return z.absent(all.parents[name])
	}
	var r result
	if address := (entry{node: node}).address(question.Qtype); parseIP(address).IsValid() {
		r.answer = addressRecords(question, parseIP(address), z.NodeTTL)
	} else if question.Qtype != dns.TypeTXT {
		r.answer = z.aliasRecords(ctx, question, address, z.NodeTTL)
	}
	switch meta := metaRecords(question.Name, node, z.NodeTTL); {
	case question.Qtype == dns.TypeTXT, question.Qtype == dns.TypeANY:
		r.answer = append(r.answer, meta...)
	case asksForAddress(question.Qtype) && !z.DisableNodeMetaTXT:
		r.extra = meta
	}
	return r
}

// lookUpAddr answers a name that spells its own address, as some SRV targets do.
func (z zone) lookUpAddr(question dns.Question, digits string) result {
	ip := parseHexIP(digits)
	if !ip.IsValid() {
		return z.noSuchName()
	}
	return z.orNoData(result{answer: addressRecords(question, ip, z.NodeTTL)})
}

// lookUpPointer reports false if the recursors are to answer. They do for an address that nothing
// in the catalog has, and in an outage, so that it does not take their reverse lookups with it.
func (z zone) lookUpPointer(ctx context.Context, question dns.Question, ip netip.Addr) (result, bool) {
	alone, asksForName := len(z.Recursors) == 0, question.Qtype == dns.TypePTR || question.Qtype == dns.TypeANY
	if !asksForName && !alone {
		return result{}, false
	}
	switch k, name, err := z.catalog.nameAt(ctx, z.Settings, ip); {
	case err != nil:
		return failure(err), alone
	case name == "" || !isHostName(z.nameOf(k, name)):
		return result{rcode: dns.RcodeNameError}, alone
	case !asksForName:
		return result{}, true
	default:
		return result{answer: []dns.RR{&dns.PTR{Hdr: header(question.Name, dns.TypePTR, 0), Ptr: z.nameOf(k, name)}}}, true
	}
}
