package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// The methods about sessions. Their rules go by the name of the session's node.
var (
	CreateSession  = Write[structs.Session, structs.SessionID]{declare("Session.Create", mayCreateSession)}
	DestroySession = Write[structs.SessionID, structs.None]{declare("Session.Destroy", mayWriteSession)}
	RenewSession   = LeaderCall[structs.SessionID, *structs.Session]{declare("Session.Renew", mayWriteSession)}
	SessionInfo    = Read[structs.SessionID, []*structs.Session]{declare("Session.Info", anybody[structs.SessionID]), those(seesSession)}
	Sessions       = Read[structs.SessionQuery, []*structs.Session]{declare("Session.List", anybody[structs.SessionQuery]), those(seesSession)}
)

func mayCreateSession(c *Caller, s *structs.Session) error {
	return c.Need(acl.Session, s.Node, acl.Write)
}

func mayWriteSession(c *Caller, id *structs.SessionID) error {
	if s := c.Records.Session(id.ID); s != nil {
		return mayCreateSession(c, s)
	}
	return c.NeedAny(acl.Session, acl.Write)
}

func seesSession(c *Caller, s *structs.Session) bool { return c.Allows(acl.Session, s.Node, acl.Read) }
