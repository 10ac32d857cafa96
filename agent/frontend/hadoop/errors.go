package hadoop

import (
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/structs"
)

// exceptions gives the classes that a protocol has for muster's kinds of failure.
type exceptions map[structs.Code]ipc.Class

var (
	clientExceptions = exceptions{structs.Unavailable: ipc.Standby, structs.Overloaded: ipc.Retriable, structs.NotFound: ipc.ApplicationNotFound}
	masterExceptions = exceptions{
		structs.Unavailable: ipc.Standby, structs.Overloaded: ipc.Retriable, structs.NotFound: ipc.AttemptNotFound,
		structs.Invalid: ipc.InvalidMasterRequest, structs.Conflict: ipc.InvalidMasterRequest,
	}
	nodeExceptions = exceptions{
		structs.Unavailable: ipc.NodeNotReady, structs.Overloaded: ipc.NodeNotReady,
		structs.NotFound: ipc.InvalidContainer, structs.Conflict: ipc.InvalidContainer,
	}
)

// throw gives err a class, unless it has one.
func (e exceptions) throw(err error) error {
	switch code := structs.CodeOf(err); {
	case ipc.ClassOf(err) != ipc.Failure:
		return err
	case code == structs.Denied:
		return ipc.AccessDenied.Errorf("%w", err)
	case e[code] != "":
		return e[code].Errorf("%w", err)
	}
	return err
}
