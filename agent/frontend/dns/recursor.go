package dns

import (
	"context"
	"fmt"
	"slices"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/structs"
)

// maxRecursions bounds the sockets that are open to recursors.
const maxRecursions = 1024

// forward returns a recursor's reply to the request.
func (q *query) forward(ctx context.Context) (*dns.Msg, error) {
	request := q.request.Copy()
	request.Id = dns.Id() // the client's own may be easy to guess
	reply, err := q.recurse(ctx, request)
	if err != nil {
		return nil, err
	}
	reply.Id = q.request.Id
	reply.Truncate(q.maxBytes())
	reply.Compress = reply.Compress || !q.DisableCompression
	return reply, nil
}

// recurse asks one recursor after another, until one says that the name exists or that it does not.
func (q *query) recurse(ctx context.Context, request *dns.Msg) (*dns.Msg, error) {
	if !q.recursions.TryAcquire(1) {
		return nil, structs.Errorf(structs.Overloaded, "%d queries are waiting for a recursor", maxRecursions)
	}
	defer q.recursions.Release(1)
	recursors := slices.Clone(q.Recursors)
	if q.ShuffleRecursors {
		shuffle(recursors)
	}
	failed := structs.Errorf(structs.NotFound, "the name is not in %s, and no recursors are set", q.domain)
	for _, recursor := range recursors {
		switch reply, err := q.exchange(ctx, recursor, request); {
		case err != nil:
			failed = fmt.Errorf("recursor %s: %w", recursor, err)
		case reply.Rcode == dns.RcodeSuccess, reply.Rcode == dns.RcodeNameError:
			return reply, nil
		default:
			failed = fmt.Errorf("recursor %s answered %s", recursor, dns.RcodeToString[reply.Rcode])
		}
	}
	return nil, failed
}

func (q *query) exchange(ctx context.Context, recursor string, request *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: q.network, Timeout: q.RecursorTimeout}
	conn, err := client.DialContext(ctx, recursor)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })() // the library heeds only a context's deadline
	reply, _, err := client.ExchangeWithConnContext(ctx, request, conn)
	return reply, err
}
