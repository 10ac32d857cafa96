package rpc

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about claims. Claim is called through MakeClaim.
var (
	Claim   = LeaderCall[wire.ClaimRequest, *structs.GameServer]{declare("Work.Claim", mayMakeClaim)}
	Release = Write[structs.Named, bool]{declare("Work.Release", mayRelease)}
)

// MakeClaim calls Claim so that it can be repeated to another leader, and waits as long as it may take.
func MakeClaim(ctx context.Context, c *Client, q wire.ClaimRequest) (*structs.GameServer, error) {
	q.Call = rand.Text()
	wait, until := q.Wait, time.Now().Add(q.Wait.Std())
	ctx = WithTimeout(ctx, max(0, min(wait, wire.MaxClaimWait)).Std()+wire.ClaimTimeout.Std())
	var resp response[*structs.GameServer]
	err := c.router.route(ctx, true, until, func(address string) error {
		// A server in this process may still be reading the last one.
		again := q
		again.Selectors = append([]structs.GameSelector(nil), q.Selectors...)
		err := attempt(ctx, c, address, Claim.method, &Request[wire.ClaimRequest]{Body: &again}, &resp)
		q.Wait = min(wait, max(0, structs.Duration(time.Until(until)))) // an election does not restart the wait
		return err
	})
	return resp.Body, err
}

// MayClaim is the right to claim and release a fleet's containers. Whoever manages the fleet has it.
// A matchmaker, which need not run anything, has it by writing the fleet's service and reading its queue.
func MayClaim(c *Caller, fleet string) error {
	app := c.Records.Application(fleet)
	switch {
	case c.Open:
		return nil
	case app == nil:
		return c.NeedAny(acl.Queue, acl.Read)
	case mayManage(c, fleet) == nil:
		return nil
	}
	return cmp.Or(c.Need(acl.Service, fleet, acl.Write), c.Need(acl.Queue, app.Queue, acl.Read))
}

// mayMakeClaim leaves a selector that names no fleet to the handler, which looks only where the caller may claim.
func mayMakeClaim(c *Caller, q *wire.ClaimRequest) error {
	err := MayClaim(c, q.Fleet)
	for _, selector := range q.Selectors {
		err = cmp.Or(err, MayClaim(c, selector.Fleet))
	}
	return err
}

func mayRelease(c *Caller, claim *structs.Named) error {
	switch container := c.Records.Container(structs.ClaimedContainer(claim.Name)); {
	case container == nil:
		return c.NeedAny(acl.Queue, acl.Read)
	case c.Records.Application(container.Application) == nil:
		return c.Need(acl.Operator, "", acl.Write)
	default:
		return MayClaim(c, container.Application)
	}
}
