package dns

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/structs"
)

// maxTextBytes is the length of one string in a TXT record.
const maxTextBytes = 255

// familyTags names the tagged addresses by which a dual-stack entry gives each family.
var familyTags = map[uint16]string{dns.TypeA: "lan_ipv4", dns.TypeAAAA: "lan_ipv6"}

// address returns the IP address or host name that best answers the type of query.
// An instance's own address beats its node's.
func (e entry) address(qtype uint16) string {
	var own, node string
	if tag, ok := familyTags[qtype]; ok {
		if node = e.node.TaggedAddresses[tag]; e.service != nil {
			own = e.service.TaggedAddresses[tag].Address
		}
	}
	if e.service != nil {
		own = cmp.Or(own, e.service.Address)
	}
	return cmp.Or(own, node, e.node.Address)
}

func header(name string, rrtype uint16, ttl time.Duration) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET, Ttl: uint32(ttl / time.Second)}
}

func asksForAddress(qtype uint16) bool {
	return qtype == dns.TypeA || qtype == dns.TypeAAAA || qtype == dns.TypeANY
}

// addressRecords returns the record for ip, if the question asks for its family.
func addressRecords(question dns.Question, ip netip.Addr, ttl time.Duration) []dns.RR {
	switch qtype := question.Qtype; {
	case ip.Is4() && (qtype == dns.TypeA || qtype == dns.TypeANY):
		return []dns.RR{&dns.A{Hdr: header(question.Name, dns.TypeA, ttl), A: ip.AsSlice()}}
	case ip.Is6() && (qtype == dns.TypeAAAA || qtype == dns.TypeANY):
		return []dns.RR{&dns.AAAA{Hdr: header(question.Name, dns.TypeAAAA, ttl), AAAA: ip.AsSlice()}}
	}
	return nil
}

// aliasRecords returns a CNAME for host, followed by its addresses if those are asked for.
func (q *query) aliasRecords(ctx context.Context, question dns.Question, host string, ttl time.Duration) []dns.RR {
	if !isHostName(host) {
		return nil
	}
	records := []dns.RR{&dns.CNAME{Hdr: header(question.Name, dns.TypeCNAME, ttl), Target: dns.Fqdn(host)}}
	if asksForAddress(question.Qtype) {
		records = append(records, q.resolve(ctx, dns.Fqdn(host), question.Qtype)...)
	}
	return records
}

// metaRecords gives each pair in RFC 1464's form, or the bare value if its key starts with "rfc1035-".
func metaRecords(name string, node *structs.Node, ttl time.Duration) []dns.RR {
	var records []dns.RR
	for _, key := range slices.Sorted(maps.Keys(node.Meta)) {
		text := node.Meta[key]
		if !strings.HasPrefix(structs.Fold(key), "rfc1035-") {
			text = key + "=" + strings.ReplaceAll(text, "`", "``")
		}
		txt := &dns.TXT{Hdr: header(name, dns.TypeTXT, ttl)}
		for text != "" || txt.Txt == nil {
			n := min(len(text), maxTextBytes)
			txt.Txt = append(txt.Txt, strings.ReplaceAll(text[:n], `\`, `\\`)) // the library reads escapes
			text = text[n:]
		}
		records = append(records, txt)
	}
	return records
}

// lookUpNode, like Consul, gives no SOA for a node that lacks the type of record.
func (z zone) lookUpNode(ctx context.Context, question dns.Question, s subject) result {
	node, err := z.catalog.node(ctx, z.Settings, s)
	switch {
	case err != nil:
		return failure(err)
	case node == nil:
		all, _ := z.catalog.nodes(ctx, z.Settings) // without the list, no name lies below it
		return z.absent(all.parents[s.name])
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
