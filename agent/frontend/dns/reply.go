package dns

import (
	"slices"
	"sort"

	"github.com/miekg/dns"
)

const (
	// maxDatagramBytes is the most that UDP carries over IPv4.
	maxDatagramBytes = 65507
	// minRecordBytes is the size of an A record with a compressed name.
	minRecordBytes = 16
	// maxReasonBytes lets a failure's reason fit in 512 bytes beside any question.
	maxReasonBytes = 160
)

// maxBytes is the size of the largest reply that the client takes.
func (q *query) maxBytes() int {
	if q.network != "udp" {
		return dns.MaxMsgSize
	}
	if opt := q.request.IsEdns0(); opt != nil {
		return min(max(int(opt.UDPSize()), dns.MinMsgSize), maxDatagramBytes)
	}
	return dns.MinMsgSize
}

// maxAnswers bounds the answers in the reply. A lookup may stop at one more,
// which is enough to show that some were dropped.
func (q *query) maxAnswers() int {
	if size := q.maxBytes(); size > dns.MinMsgSize {
		return size / minRecordBytes
	}
	return q.UDPAnswerLimit
}

// reply returns as much of r as the client takes. Repeats, and metadata that was not
// asked for, go first; then answers, each with its additional records.
func (q *query) reply(r result) *dns.Msg {
	m := new(dns.Msg).SetRcode(q.request, r.rcode)
	m.RecursionAvailable, m.Compress, m.Ns = len(q.Recursors) > 0, !q.DisableCompression, r.authority
	opt := q.edns(r.err)
	fits := func(answers int, extra []dns.RR) bool {
		m.Answer, m.Extra = r.answer[:answers], slices.Concat(extra, opt)
		return m.Len() <= q.maxBytes()
	}
	if len(r.answer) <= q.maxAnswers() && fits(len(r.answer), r.extra) {
		return m
	}
	extra := dns.Dedup(r.extra, nil)
	fitsWithGlue := func(answers int) bool {
		return fits(answers, glueOf(slices.Concat(r.answer[:answers], r.authority), extra))
	}
	kept := sort.Search(min(len(r.answer), q.maxAnswers()), func(i int) bool { return !fitsWithGlue(i + 1) })
	if !fitsWithGlue(kept) {
		m.Ns, m.Extra, m.Truncated = nil, opt, true
	}
	// Without the flag, an empty reply would say that there is nothing.
	if kept < len(r.answer) && q.network == "udp" && (q.EnableTruncate || kept == 0) {
		m.Truncated = true
	}
	return m
}

// glueOf returns the additional records that lead from the given ones to addresses.
func glueOf(records, extra []dns.RR) []dns.RR {
	wanted := map[string]bool{}
	for _, rr := range records {
		wanted[targetOf(rr)] = true
	}
	var glue []dns.RR
	for _, rr := range extra {
		if h := rr.Header(); h.Rrtype != dns.TypeTXT && wanted[h.Name] {
			glue, wanted[targetOf(rr)] = append(glue, rr), true
		}
	}
	return glue
}

func targetOf(rr dns.RR) string {
	switch rr := rr.(type) {
	case *dns.SRV:
		return rr.Target
	case *dns.CNAME:
		return rr.Target
	case *dns.NS:
		return rr.Ns
	}
	return ""
}

// edns returns the reply's OPT record, if the request had one.
func (q *query) edns(failed error) []dns.RR {
	asked := q.request.IsEdns0()
	if asked == nil {
		return nil
	}
	opt := &dns.OPT{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeOPT}}
	opt.SetUDPSize(max(asked.UDPSize(), dns.MinMsgSize))
	for _, option := range asked.Option {
		if subnet, ok := option.(*dns.EDNS0_SUBNET); ok {
			everywhere := *subnet
			everywhere.SourceScope = 0 // the answer is the same for every client
			opt.Option = []dns.EDNS0{&everywhere}
		}
	}
	if failed != nil {
		reason := failed.Error()
		opt.Option = append(opt.Option, &dns.EDNS0_EDE{InfoCode: dns.ExtendedErrorCodeOther, ExtraText: reason[:min(len(reason), maxReasonBytes)]})
	}
	return []dns.RR{opt}
}
