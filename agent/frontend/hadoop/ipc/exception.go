package ipc

import (
	"errors"
	"fmt"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	"github.com/muster-cluster/muster/rpc/hadooppb"
)

// Class is the name of a Java exception. Clients act on that, not on the message.
type Class string

// The classes that a handler has use for.
const (
	// Standby sends the client on to the next server, with the same call.
	Standby Class = "org.apache.hadoop.ipc.StandbyException"
	// Retriable makes the client repeat the call here after a pause.
	Retriable Class = "org.apache.hadoop.ipc.RetriableException"
	// NodeNotReady does the same for a call to a node.
	NodeNotReady Class = "org.apache.hadoop.yarn.exceptions.NMNotYetReadyException"
	// MasterNotRegistered makes a master register again and repeat its asks.
	MasterNotRegistered Class = "org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException"
	// AttemptNotFound makes a master stop.
	AttemptNotFound Class = "org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException"
	// ApplicationNotFound makes a client that has just submitted do so again.
	ApplicationNotFound Class = "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException"

	// FeatureNotEnabled makes a client go on without resource profiles.
	FeatureNotEnabled Class = "org.apache.hadoop.yarn.exceptions.YARNFeatureNotEnabledException"

	InvalidAuxService      Class = "org.apache.hadoop.yarn.exceptions.InvalidAuxServiceException"
	ContainerNotFound      Class = "org.apache.hadoop.yarn.exceptions.ContainerNotFoundException"
	InvalidContainer       Class = "org.apache.hadoop.yarn.exceptions.InvalidContainerException"
	InvalidMasterRequest   Class = "org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException"
	InvalidResourceRequest Class = "org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException"
	AccessDenied           Class = "org.apache.hadoop.security.AccessControlException"
	InvalidToken           Class = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
	IllegalArgument        Class = "java.lang.IllegalArgumentException"
	// Failure is any other error. The client does not try again.
	Failure Class = "org.apache.hadoop.yarn.exceptions.YarnException"
)

// The classes that the server itself answers with. A client that can fail over takes them
// for trouble with the network and tries again, so refuse a likely call with Failure instead.
const (
	NoSuchProtocol  Class = "org.apache.hadoop.ipc.RpcNoSuchProtocolException"
	NoSuchMethod    Class = "org.apache.hadoop.ipc.RpcNoSuchMethodException"
	VersionMismatch Class = "org.apache.hadoop.ipc.RPC$VersionMismatch"
	Malformed       Class = "org.apache.hadoop.ipc.RpcServerException"
)

var errNeedsToken = AccessDenied.Errorf("a user name is not enough here, and the client has no token for this address; " +
	"`muster hadoop config` writes one")

type exception struct {
	class Class
	error
}

func (e *exception) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for an error that the client will throw as c.
func (c Class) Errorf(format string, args ...any) error {
	return &exception{c, fmt.Errorf(format, args...)}
}

// ClassOf returns the class that a client throws for err, or none for nil.
func ClassOf(err error) Class {
	switch e, classed := errors.AsType[*exception](err); {
	case err == nil:
		return ""
	case classed:
		return e.class
	case errors.Is(err, token.ErrInvalid):
		return InvalidToken
	}
	return Failure
}

// Serialize returns err as the failure of one item in a batch.
func Serialize(err error) *hadooppb.SerializedException {
	return &hadooppb.SerializedException{ClassName: new(string(ClassOf(err))), Message: new(err.Error())}
}

// fatalError ends a connection, whose peer is told the cause.
type fatalError struct {
	code  hadooppb.RpcResponseHeader_RpcErrorCode
	cause error
}

func (e *fatalError) Error() string { return e.cause.Error() }

func violation(format string, args ...any) error {
	return &fatalError{hadooppb.RpcResponseHeader_FATAL_INVALID_RPC_HEADER, Malformed.Errorf(format, args...)}
}

func unauthorized(cause error) error {
	return &fatalError{hadooppb.RpcResponseHeader_FATAL_UNAUTHORIZED, cause}
}
