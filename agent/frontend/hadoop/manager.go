package hadoop

import (
	"context"
	"log/slog"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// ManagerConfig is what the resource manager's port needs from a server.
type ManagerConfig struct {
	Client *rpc.Client
	// Keyed refuses clients that only claim a name.
	Keyed  bool
	Leads  func() bool
	Logger *slog.Logger
}

type manager struct {
	ManagerConfig
	server *ipc.Server
}

// NewManager returns a server of the client and master protocols.
func NewManager(cfg ManagerConfig) *ipc.Server {
	m := &manager{ManagerConfig: cfg}
	m.server = ipc.NewServer(ipc.Config{
		Protocols: map[ipc.Protocol]ipc.Policy{
			ipc.ClientProtocol: {Simple: !cfg.Keyed, Token: token.KindDelegation},
			ipc.MasterProtocol: {Token: token.KindMaster},
		},
		Identify: m.identify, Logger: cfg.Logger,
		Admit: func(context.Context, ipc.Caller) error { return m.checkLeads() },
	})
	m.serveApplications()
	m.serveAttempts()
	m.serveCluster()
	m.serveDelegation()
	m.serveMasters()
	m.serveOptional()
	return m.server
}

func (m *manager) checkLeads() error {
	if !m.Leads() {
		return ipc.Standby.Errorf("this server is not the leader")
	}
	return nil
}

// secret returns what a token stands for.
func (m *manager) secret(ctx context.Context, id token.Identifier) (string, error) {
	key, err := rpc.SigningKey.Call(rpc.WithCredential(ctx, rpc.Credential{}), m.Client, &structs.None{})
	return secretOf(key, id), err
}

func (m *manager) identify(ctx context.Context, identifier []byte) (password []byte, _ ipc.Caller, err error) {
	defer func() { err = clientExceptions.throw(err) }()
	if err := m.checkLeads(); err != nil {
		return nil, ipc.Caller{}, err
	}
	id, err := peek(identifier)
	if err != nil {
		return nil, ipc.Caller{}, err
	}
	secret, err := m.secret(ctx, id)
	if err != nil {
		return nil, ipc.Caller{}, err
	}
	password, err = passwordOf(identifier, secret)
	if id.Master != nil {
		return password, ipc.Caller{User: id.Reference, Token: id}, err
	}
	return password, ipc.Caller{User: id.Delegation.GetOwner(), Token: id}, err
}

// serve has a handler make its calls with the caller's credential, so the servers judge each anew.
func serve[Q, R proto.Message](m *manager, method ipc.Method[Q, R], handle func(context.Context, Q) (R, error)) {
	exceptions := clientExceptions
	if method.Protocol == ipc.MasterProtocol {
		exceptions = masterExceptions
	}
	ipc.Handle(m.server, method, func(ctx context.Context, caller ipc.Caller, q Q) (reply R, err error) {
		credential := rpc.Credential{User: caller.User}
		if caller.Token.Kind() != "" {
			credential.Token, err = m.secret(ctx, caller.Token)
		}
		if err == nil {
			reply, err = handle(rpc.WithCredential(ctx, credential), q)
		}
		return reply, exceptions.throw(err)
	})
}

// refuse answers a call that muster has nothing for. Clients would retry an unknown method for minutes.
func refuse[Q, R proto.Message](m *manager, method ipc.Method[Q, R], instead string) {
	throw(m, method, ipc.Failure.Errorf("muster does not offer %s; %s", method.Name, instead))
}

func list[R any](ctx context.Context, client *rpc.Client, method rpc.Read[structs.None, R]) (R, error) {
	all, _, err := method.Call(ctx, client, &structs.None{}, rpc.Options{})
	return all, err
}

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

// serveOptional answers as a resource manager does that has these features off.
func (m *manager) serveOptional() {
	noProfiles := ipc.FeatureNotEnabled.Errorf("Resource profile is not enabled: muster has none, so ask for memory and cores")
	throw(m, ipc.GetResourceProfiles, noProfiles)
	throw(m, ipc.GetResourceProfile, noProfiles)

	throw(m, ipc.GetNewReservation, errNoReservations)
	throw(m, ipc.SubmitReservation, errNoReservations)
	throw(m, ipc.UpdateReservation, errNoReservations)
	throw(m, ipc.DeleteReservation, errNoReservations)
	throw(m, ipc.ListReservations, errNoReservations)

	listNone(m, ipc.GetClusterNodeLabels)
	listNone(m, ipc.GetNodeToLabels)
	listNone(m, ipc.GetLabelsToNodes)
	listNone(m, ipc.GetClusterNodeAttributes)
	listNone(m, ipc.GetAttributesToNodes)
	listNone(m, ipc.GetNodesToAttributes)
}

var errNoReservations = ipc.Failure.Errorf("Reservation is not enabled: muster has none, so give the queue a guarantee")

func throw[Q, R proto.Message](m *manager, method ipc.Method[Q, R], err error) {
	serve(m, method, func(context.Context, Q) (none R, _ error) { return none, err })
}

func listNone[Q, R proto.Message](m *manager, method ipc.Method[Q, R]) {
	serve(m, method, func(context.Context, Q) (R, error) { return method.NewReply(), nil })
}

func (n *node) serveOptional() {
	refuseOnNode(n, ipc.IncreaseContainersResource)
	refuseOnNode(n, ipc.UpdateContainer)
	refuseOnNode(n, ipc.SignalOnNode)
	refuseOnNode(n, ipc.Localize)
	refuseOnNode(n, ipc.GetLocalizationStatuses)
	refuseOnNode(n, ipc.ReInitializeContainer)
	refuseOnNode(n, ipc.RestartContainer)
	refuseOnNode(n, ipc.RollbackLastReInitialization)
	refuseOnNode(n, ipc.CommitLastReInitialization)
}

func refuseOnNode[Q, R proto.Message](n *node, method ipc.Method[Q, R]) {
	serveNode(n, method, func(context.Context, Q) (none R, _ error) {
		return none, ipc.Failure.Errorf("muster does not offer %s; a container stays as it was started, so stop it and ask for another", method.Name)
	})
}

// The numbers of the fields, in Hadoop's messages and not in muster's, that ask for an optional feature.
const (
	submissionReservation   = 15
	registrationConstraints = 4
	allocationUpdates       = 7
	allocationScheduling    = 10
)

// refuseField fails if a message has a field that muster's schema lacks.
func refuseField(message proto.Message, field protowire.Number, feature string) error {
	for rest := message.ProtoReflect().GetUnknown(); len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest) // it has been parsed once
		if number == field {
			return structs.Errorf(structs.Invalid, "muster has no %s; leave them out of the request", feature)
		}
		rest = rest[size:]
	}
	return nil
}
