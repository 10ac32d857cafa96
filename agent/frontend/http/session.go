package httpapi

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare([]route{
	{"PUT /v1/session/create", byServers, refusingWith500(sessionCreate)},
	{"PUT /v1/session/destroy/{session...}", byServers, refusingWith500(sessionDestroy)},
	{"PUT /v1/session/renew/{session...}", byServers, refusingWith500(sessionRenew)},
	{"GET /v1/session/info/{session...}" + blocking, byServers, refusingWith500(sessionInfo)},
	{"GET /v1/session/node/{node...}" + blocking, byServers, sessionsOfNode},
	{"GET /v1/session/list" + blocking, byServers, sessionList},
}...)

// lockDelayInSeconds is the number below which a LockDelay counts seconds rather than nanoseconds.
const lockDelayInSeconds = 1000

type sessionBody struct {
	structs.Session
	structs.Tenancy
	LockDelay lockDelayBody
}

// lockDelayBody is a duration, or any number.
type lockDelayBody struct{ structs.Duration }

func (d *lockDelayBody) UnmarshalJSON(data []byte) error {
	number, err := strconv.ParseFloat(string(data), 64)
	if err != nil {
		if string(data) == "null" {
			return nil
		}
		return d.Duration.UnmarshalJSON(data)
	}
	if d.Duration = structs.Duration(number); d.Duration > 0 && d.Duration < lockDelayInSeconds {
		d.Duration *= structs.Second
	}
	return nil
}

// sessionCreate takes an empty body, as Consul does here.
func sessionCreate(c *call) error {
	gossipOnly := []string{structs.SerfCheckID}
	body := sessionBody{LockDelay: lockDelayBody{structs.DefaultLockDelay}, Session: structs.Session{
		Node: c.Agent.NodeName, NodeChecks: slices.Clone(gossipOnly), Checks: slices.Clone(gossipOnly),
	}}
	if data := bytes.TrimSpace(c.jsonBody(maxJSONBytes)); len(data) > 0 {
		decodeInto(c, data, &body)
	}
	if body.ID != "" {
		c.refuse("a session's ID is made by the leader; leave it out")
	}
	c.err = cmp.Or(c.err, body.Validate())
	s := &body.Session
	s.LockDelay = body.LockDelay.Duration
	// Checks is the older name. Emptying either list drops the default.
	if len(s.Checks) == 0 && slices.Equal(s.NodeChecks, gossipOnly) {
		s.NodeChecks = nil
	}
	if slices.Equal(s.Checks, gossipOnly) {
		s.Checks = nil
	}
	return write(c, rpc.CreateSession, s)
}

func (c *call) sessionID() *wire.SessionID { return &wire.SessionID{ID: c.required("session")} }

func sessionDestroy(c *call) error { return write(c, rpc.DestroySession, c.sessionID()) }

func sessionRenew(c *call) error {
	id := c.sessionID()
	if c.err != nil {
		return c.err
	}
	session, err := rpc.RenewSession.Call(c.ctx, c.Client, id)
	if err != nil {
		return err
	}
	return answer(c, viewSessions([]*structs.Session{session}))
}

func sessionInfo(c *call) error { return read(c, rpc.SessionInfo, c.sessionID(), viewSessions) }

func sessionsOfNode(c *call) error {
	return read(c, rpc.Sessions, &wire.SessionQuery{Node: c.required("node")}, viewSessions)
}

func sessionList(c *call) error { return read(c, rpc.Sessions, &wire.SessionQuery{}, viewSessions) }

// sessionView gives LockDelay in nanoseconds.
type sessionView struct {
	*structs.Session
	LockDelay  int64
	NodeChecks []string
}

func viewSessions(sessions []*structs.Session) []sessionView {
	return each(sessions, func(s *structs.Session) sessionView { return sessionView{s, int64(s.LockDelay), orEmpty(s.NodeChecks)} })
}
