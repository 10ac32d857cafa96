package httpapi

import (
	"math"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"GET /v1/audit?after&since&user&action&target&last" + blocking, byServers, listAudit},
	route{"GET /v1/application/{name}/revisions/difference?from&to", byServers, compareRevisions},
)

func (c *call) whole(name string) int { return int(min(c.number(name), math.MaxInt64>>1)) }

func listAudit(c *call) error {
	q := &wire.AuditQuery{After: c.whole("after"), Last: c.whole("last"), User: c.query.Get("user"), Action: c.query.Get("action"), Target: c.query.Get("target")}
	if q.Last > wire.MaxAuditPage {
		c.refuse("?last is %d; the limit is %d, so page with ?after", q.Last, wire.MaxAuditPage)
	}
	if c.has("since") {
		since, err := time.Parse(time.RFC3339, c.query.Get("since"))
		if q.Since = structs.TimeOf(since); err != nil {
			c.refuse("?since=%q is not a time such as 2030-01-02T15:04:05Z", c.query.Get("since"))
		}
	}
	return read(c, rpc.Audit, q, orEmpty)
}

func compareRevisions(c *call) error {
	return relay(c, rpc.CompareRevisions, &wire.Comparison{Name: c.path("name"), From: c.whole("from"), To: c.whole("to")}, orEmpty)
}
