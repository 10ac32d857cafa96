package api

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs/wire"
)

// newsWait is how long one heartbeat waits for news.
const newsWait = 20 * time.Second

// Master runs an application's side of the master protocol. It retries through elections and
// restarts of its agent, resyncs with a new leader, and releases what it was granted beyond its
// asks. Each container is handed to its caller once, and so is that container's end.
//
// It is for one goroutine. Its errors are gRPC statuses; codes.NotFound means that the attempt is over.
type Master struct {
	// Progress, from 0 to 1, goes with each heartbeat.
	Progress float32

	leader     musterv1.ApplicationMasterClient
	containers musterv1.ContainerManagerClient
	contact    *musterv1.RegisterApplicationMasterRequest
	responseID int32
	// pending is a heartbeat that may have been taken in, so it is repeated until it is answered.
	pending *musterv1.AllocateRequest

	// asks holds how many the caller still wants, and unsent names those of which the leader must be told.
	asks   map[int64]*Ask
	unsent map[int64]bool
	// told holds the asks that the leader has taken, and telling those in the pending heartbeat.
	told, telling map[int64]Ask
	releases      []*musterv1.ContainerId
	// attempt is that of the containers that have been granted.
	attempt *musterv1.ApplicationAttemptId
	// handed has the live containers by number: true for the caller's, and false for surplus.
	handed map[int64]bool
	warned []*musterv1.ContainerId
}

// Ask is a wish for containers of one size.
type Ask struct {
	// ID tells a master's asks apart, and comes back as each container's AllocationRequestId.
	ID int64
	// The ask with the lowest Priority is served first.
	Priority int32
	Size     *musterv1.Resource
	// Count is how many are wanted beyond those that Next has returned.
	Count int32
	// Nodes are preferred, or with Only are the only ones that will do.
	Nodes []string
	Only  bool
}

// News is what has happened to a master's containers.
type News struct {
	// Granted are for the caller to start or release.
	Granted []*musterv1.Container
	Ended   []*musterv1.ContainerStatus
	// Warned have just been chosen for preemption.
	Warned []*musterv1.ContainerId
}

// RegisterMaster announces a master, over a connection whose token is its attempt's. contact may be nil.
func RegisterMaster(ctx context.Context, conn grpc.ClientConnInterface, contact *musterv1.RegisterApplicationMasterRequest) (*Master, error) {
	m := &Master{
		leader: musterv1.NewApplicationMasterClient(conn), containers: musterv1.NewContainerManagerClient(conn), contact: contact,
		asks: map[int64]*Ask{}, unsent: map[int64]bool{}, told: map[int64]Ask{}, handed: map[int64]bool{},
	}
	if err := m.register(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Master) register(ctx context.Context) error {
	_, repeated, err := persist(ctx, m.leader.RegisterApplicationMaster, m.contact)
	if repeated && status.Code(err) == codes.FailedPrecondition {
		return nil
	}
	return err
}

// Ask replaces the ask with the same ID, from the next call of Next. A Count of 0 cancels it.
func (m *Master) Ask(ask Ask) {
	before := m.asks[ask.ID]
	if before != nil && before.Count == ask.Count && before.Priority == ask.Priority && before.Only == ask.Only &&
		proto.Equal(before.Size, ask.Size) && slices.Equal(before.Nodes, ask.Nodes) {
		return
	}
	m.asks[ask.ID], m.unsent[ask.ID] = &ask, true
}

func (a *Ask) cancellation() []*musterv1.ResourceRequest {
	return (&Ask{ID: a.ID, Priority: a.Priority, Nodes: a.Nodes}).rows()
}

// rows puts an ask as the protocol has it.
func (a *Ask) rows() (rows []*musterv1.ResourceRequest) {
	for _, place := range slices.Concat(a.Nodes, []string{"*"}) {
		rows = append(rows, &musterv1.ResourceRequest{
			Priority: &musterv1.Priority{Priority: a.Priority}, AllocationRequestId: a.ID, HostName: place,
			Capability: a.Size, NumContainers: a.Count, RelaxLocality: new(place != "*" || !a.Only),
		})
	}
	return rows
}

// Release gives a container back, from the next call of Next. Its end is still reported.
// If it is not the master's, that call fails, and the next goes on without it.
func (m *Master) Release(id *musterv1.ContainerId) { m.releases = append(m.releases, id) }

// Next sends the changes, and waits for news or for ctx to end. Calling it is the master's heartbeat.
func (m *Master) Next(ctx context.Context) (News, error) {
	for {
		if m.pending == nil {
			m.pending = m.heartbeat()
		}
		reply, _, err := persist(ctx, m.leader.Allocate, m.pending)
		if code := status.Code(err); code == codes.InvalidArgument || code == codes.ResourceExhausted {
			m.rewind() // it changed no ask, and the caller may put that right
			m.releases = slices.DeleteFunc(m.releases, func(id *musterv1.ContainerId) bool { return !m.isLive(id) })
		}
		if err != nil {
			return News{}, err
		}
		if reply.GetAMResponse().GetReboot() {
			m.rewind()
			m.responseID = 0
			if err := m.register(ctx); err != nil {
				return News{}, err
			}
			continue
		}
		m.noteTold()
		m.pending, m.responseID = nil, reply.GetAMResponse().GetResponseId()
		if news := m.sift(reply.GetAMResponse()); len(news.Granted)+len(news.Ended)+len(news.Warned) > 0 {
			return news, nil
		}
	}
}

func (m *Master) isLive(id *musterv1.ContainerId) bool {
	_, known := m.handed[id.GetId()]
	return known && (id.GetAppAttemptId() == nil || proto.Equal(id.GetAppAttemptId(), m.attempt))
}

func (m *Master) heartbeat() *musterv1.AllocateRequest {
	n := min(len(m.releases), wire.MaxRequests)
	req := &musterv1.AllocateRequest{ResponseId: m.responseID, Progress: m.Progress, Release: m.releases[:n:n], Wait: durationpb.New(newsWait)}
	m.releases, m.telling = m.releases[n:], map[int64]Ask{}
	for _, id := range slices.Sorted(maps.Keys(m.unsent)) {
		if before, told := m.told[id]; told {
			req.Ask = append(req.Ask, before.cancellation()...) // its priority or its nodes may differ
		}
		ask := *m.asks[id]
		if m.telling[id] = ask; ask.Count != 0 {
			req.Ask = append(req.Ask, ask.rows()...)
		}
	}
	clear(m.unsent)
	return req
}

// noteTold records that the leader has taken the pending heartbeat.
func (m *Master) noteTold() {
	for id, ask := range m.telling {
		if m.told[id] = ask; ask.Count == 0 {
			delete(m.told, id)
		}
		if ask.Count == 0 && !m.unsent[id] {
			delete(m.asks, id)
		}
	}
}

// rewind takes back the pending heartbeat, so that the next says all that it did and every ask.
func (m *Master) rewind() {
	for id := range m.asks {
		m.unsent[id] = true
	}
	m.releases, m.pending = append(m.releases, m.pending.GetRelease()...), nil
}

// sift drops what a new leader repeats, and releases what is no longer wanted.
func (m *Master) sift(reply *musterv1.AMResponse) (news News) {
	for _, c := range reply.GetAllocatedContainers() {
		number, ask := c.GetId().GetId(), m.asks[c.GetAllocationRequestId()]
		if _, known := m.handed[number]; known {
			continue
		}
		m.attempt = c.GetId().GetAppAttemptId()
		if m.handed[number] = ask != nil && ask.Count > 0; !m.handed[number] {
			m.Release(c.GetId())
			continue
		}
		if ask.Count--; ask.Count == 0 {
			m.unsent[ask.ID] = true // an ask that crossed a grant leaves the leader wanting more
		}
		news.Granted = append(news.Granted, c)
	}
	for _, ended := range reply.GetCompletedContainerStatuses() {
		if number := ended.GetContainerId().GetId(); m.handed[number] {
			news.Ended = append(news.Ended, ended)
		}
		delete(m.handed, ended.GetContainerId().GetId())
	}
	for _, id := range reply.GetPreempt() {
		if !slices.ContainsFunc(m.warned, func(before *musterv1.ContainerId) bool { return before.GetId() == id.GetId() }) {
			news.Warned = append(news.Warned, id)
		}
	}
	m.warned = reply.GetPreempt()
	return news
}

// Start runs a process in a granted container. If the cluster has taken
// that back meanwhile, Start succeeds, and Next reports the container's end.
func (m *Master) Start(ctx context.Context, id *musterv1.ContainerId, launch *musterv1.ContainerLaunchContext) error {
	launch = proto.CloneOf(launch)
	launch.ContainerId = id
	_, repeated, err := persist(ctx, m.containers.StartContainer, &musterv1.StartContainerRequest{ContainerLaunchContext: launch})
	if status.Code(err) != codes.FailedPrecondition {
		return err
	}
	reply, _, statusErr := persist(ctx, m.containers.GetContainerStatus, &musterv1.GetContainerStatusRequest{ContainerId: id})
	if statusErr != nil || repeated || reply.GetStatus().GetState() != musterv1.ContainerState_C_RUNNING {
		return statusErr
	}
	return err
}

// Stop ends a container at once. Next reports its end.
func (m *Master) Stop(ctx context.Context, id *musterv1.ContainerId) error {
	_, _, err := persist(ctx, m.containers.StopContainer, &musterv1.StopContainerRequest{ContainerId: id})
	return err
}

// Finish ends the application, with any containers that it still has. The master should then exit.
func (m *Master) Finish(ctx context.Context, verdict musterv1.FinalApplicationStatus, diagnostics string) error {
	_, _, err := persist(ctx, m.leader.FinishApplicationMaster,
		&musterv1.FinishApplicationMasterRequest{FinalApplicationStatus: verdict, Diagnostics: diagnostics})
	return err
}
