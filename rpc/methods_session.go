package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about sessions. Their rules go by the name of the session's node.
var (
	CreateSession  = Write[structs.Session, wire.SessionID]{declare("Session.Create", mayCreateSession)}
	DestroySession = Write[wire.SessionID, structs.None]{declare("Session.Destroy", mayWriteSession)}
	RenewSession   = LeaderCall[wire.SessionID, *structs.Session]{declare("Session.Renew", mayWriteSession)}
	SessionInfo    = Read[wire.SessionID, []*structs.Session]{declare("Session.Info", anybody[wire.SessionID]), those(seesSession)}
	Sessions       = Read[wire.SessionQuery, []*structs.Session]{declare("Session.List", anybody[wire.SessionQuery]), those(seesSession)}
)

func mayCreateSession(c *Caller, s *structs.Session) error {
	return c.Need(acl.Session, s.Node, acl.Write)
}

func mayWriteSession(c *Caller, id *wire.SessionID) error {
	if s := c.Records.Session(id.ID); s != nil {
		return mayCreateSession(c, s)
	}
	return c.NeedAny(acl.Session, acl.Write)
}

func seesSession(c *Caller, s *structs.Session) bool { return c.Allows(acl.Session, s.Node, acl.Read) }
