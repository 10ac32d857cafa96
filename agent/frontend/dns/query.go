package dns

import (
	"context"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	// lookupTimeout bounds the wait for servers, and for the addresses of host
	// names, so that there is a reply before resolvers give up at 5 s.
	lookupTimeout = 3 * time.Second
	// maxAliases bounds the host names that one query resolves.
	maxAliases = 16
)

// query is one request, with the settings that stood when it arrived.
type query struct {
	*Server
	*Settings
	request *dns.Msg
	// network is "udp" or "tcp".
	network string
	// aliases holds the host names resolved so far, and what was found.
	aliases map[string][]dns.RR
}

// result is the content of a reply, before it is cut to size.
type result struct {
	rcode                    int
	answer, authority, extra []dns.RR
	// err says why there is no answer, if the rcode alone does not.
	err error
}

func failure(err error) result { return result{rcode: dns.RcodeServerFailure, err: err} }

func (q *query) answer(ctx context.Context) *dns.Msg {
	switch opt := q.request.IsEdns0(); {
	case len(q.request.Question) != 1:
		return q.reply(result{rcode: dns.RcodeFormatError})
	case q.request.Opcode != dns.OpcodeQuery:
		return q.reply(result{rcode: dns.RcodeNotImplemented})
	case opt != nil && opt.Version() != 0:
		return q.reply(result{rcode: dns.RcodeBadVers})
	}
	question := q.request.Question[0]
	bounded, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	r, ours := q.lookUp(bounded, question)
	if !ours {
		reply, err := q.forward(ctx)
		if err == nil {
			return reply
		}
		r = failure(err)
	}
	if r.err != nil {
		q.log.Debug("DNS lookup failed", "name", question.Name, "error", r.err)
	}
	reply := q.reply(r)
	reply.Authoritative = ours
	if len(r.answer) == 0 && parseReverse(dns.CanonicalName(question.Name)).IsValid() {
		reply.Authoritative, reply.RecursionAvailable = false, true // Consul says so here even without recursors
	}
	return reply
}

// lookUp answers from the catalog, and reports false for a name that is for the recursors.
func (q *query) lookUp(ctx context.Context, question dns.Question) (result, bool) {
	name := dns.CanonicalName(question.Name)
	if z, ok := q.zoneOf(name); ok {
		return z.lookUp(ctx, question), true
	}
	if ip := parseReverse(name); ip.IsValid() {
		return zone{q, q.domain}.lookUpPointer(ctx, question, ip)
	}
	return result{}, false
}

// zoneOf prefers the longer origin, since one may lie within the other.
func (q *query) zoneOf(name string) (zone, bool) {
	z := zone{query: q}
	for _, origin := range []string{q.domain, q.AltDomain} {
		if len(origin) > len(z.origin) && dns.IsSubDomain(origin, name) {
			z.origin = origin
		}
	}
	return z, z.origin != ""
}

// resolve returns what is known of a host name that the catalog gave as an address.
func (q *query) resolve(ctx context.Context, host string, qtype uint16) []dns.RR {
	records, seen := q.aliases[host]
	if seen || len(q.aliases) == maxAliases || strings.EqualFold(host, q.request.Question[0].Name) {
		return records
	}
	if q.aliases == nil {
		q.aliases = map[string][]dns.RR{}
	}
	q.aliases[host] = nil // addresses may name each other in a circle
	if qtype != dns.TypeAAAA {
		qtype = dns.TypeA
	}
	if r, ours := q.lookUp(ctx, dns.Question{Name: host, Qtype: qtype, Qclass: dns.ClassINET}); ours {
		q.aliases[host] = r.answer
	} else if reply, err := q.recurse(ctx, new(dns.Msg).SetQuestion(host, qtype)); err == nil {
		q.aliases[host] = reply.Answer
	}
	return q.aliases[host]
}

// zone answers a query under one origin, which the names in the answer also take.
type zone struct {
	*query
	origin string
}

func (z zone) lookUp(ctx context.Context, question dns.Question) result {
	switch question.Qtype {
	case dns.TypeSOA:
		servers := z.lookUpNameServers(ctx) // the SOA stands without them
		return result{answer: []dns.RR{z.soa()}, authority: servers.answer, extra: servers.extra}
	case dns.TypeNS:
		return z.lookUpNameServers(ctx)
	case dns.TypeAXFR, dns.TypeIXFR:
		return result{rcode: dns.RcodeNotImplemented}
	}
	labels := dns.SplitDomainName(dns.CanonicalName(question.Name))
	labels = labels[:len(labels)-dns.CountLabel(z.origin)]
	s := parseName(labels)
	if isBranch(labels, z.datacenter) || s.kind == "" && z.isBranchOfPeer(ctx, labels) {
		return z.absent(true)
	} else if s.kind == kindAddr { // it spells its own answer, wherever it is
		return z.lookUpAddr(question, s.name)
	}
	var err error
	switch s.peer, err = z.place(ctx, s); {
	case err != nil:
		return failure(err)
	case s.kind == kindNode:
		return z.lookUpNode(ctx, question, s)
	case s.kind == kindService, s.kind == kindConnect:
		return z.lookUpService(ctx, question, s)
	case s.kind == kindQuery:
		return z.lookUpQuery(ctx, question, s.name)
	}
	return z.noSuchName()
}

func (z zone) noSuchName() result {
	return result{rcode: dns.RcodeNameError, authority: []dns.RR{z.soa()}}
}

// absent answers for a name without records. If others lie below it, NXDOMAIN would tell a
// resolver that they do not exist either (RFC 8020).
func (z zone) absent(hasNamesBelow bool) result {
	if hasNamesBelow {
		return z.orNoData(result{})
	}
	return z.noSuchName()
}

// orNoData adds the SOA to a result without answers, so that resolvers know how long that holds.
func (z zone) orNoData(r result) result {
	if len(r.answer) == 0 {
		r.authority = []dns.RR{z.soa()}
	}
	return r
}

func (z zone) soa() dns.RR {
	return &dns.SOA{
		Hdr: header(z.origin, dns.TypeSOA, time.Duration(z.SOA.MinTTL)*time.Second),
		Ns:  "ns." + z.origin, Mbox: "hostmaster." + z.origin, Serial: uint32(time.Now().Unix()),
		Refresh: z.SOA.Refresh, Retry: z.SOA.Retry, Expire: z.SOA.Expire, Minttl: z.SOA.MinTTL,
	}
}

// nameOf returns the full name of a node, a service or an address.
func (z zone) nameOf(k kind, name string) string {
	return name + "." + string(k) + "." + z.datacenter + "." + z.origin
}
