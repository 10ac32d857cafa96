package endpoints

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/registry"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindWork() {
	servePreparedWrite(s, rpc.Submit, fsm.Submit, s.prepareSubmission)
	serveWrite(s, rpc.Scale, fsm.Scale)
	servePreparedWrite(s, rpc.Stop, fsm.Stop, prepareStopping)
	s.bindRollouts()
	serveWrite(s, rpc.DeleteQueue, fsm.DeleteQueue)
	serveRead(s, rpc.Queues, whole((*fsm.State).QueueStatuses), always[structs.None](fsm.AllQueues))
	serveRead(s, rpc.Results, (*fsm.State).Results, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Application, (*fsm.State).Status, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Definition, (*fsm.State).Definition, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Applications, whole((*fsm.State).Statuses), always[structs.None](fsm.AllApplications))
	serveRead(s, rpc.Containers, (*fsm.State).Containers, fsm.ContainersTopic)
	serveRead(s, rpc.Workers, whole((*fsm.State).Workers), always[structs.None](fsm.AllWorkers))
}

func prepareStopping(_ context.Context, caller *rpc.Caller, stopping *wire.Stopping) error {
	stopping.ByOperator = caller.Allows(acl.Operator, "", acl.Write)
	return nil
}

func (s *Server) bindRollouts() {
	rpc.Preview.Bind(s.handlers, s.preview)
	serveWrite(s, rpc.Steer, fsm.Steer)
	serveRead(s, rpc.Revisions, (*fsm.State).Revisions, byName(fsm.ApplicationTopic))
	serveWrite(s, rpc.DrainNode, fsm.DrainNode)
	serveOnLeader(s, rpc.DrainStatus, func(l *Leader, _ context.Context, node *structs.Named) (view.DrainStatus, error) {
		return l.FSM.State().DrainStatus(node.Name)
	})
}

func (s *Server) preview(ctx context.Context, req *rpc.Request[wire.Submission]) (previews []view.Preview, _ rpc.Meta, err error) {
	err = s.asLeader(ctx, func(ctx context.Context, _ *Leader) (err error) {
		if err := s.prepareSubmission(ctx, req.Caller, req.Body); err != nil {
			return err
		}
		previews, err = s.FSM.State().Preview(req.Body, structs.Now())
		return err
	})
	return previews, rpc.Meta{}, err
}

// prepareSubmission adds what only the leader knows, with the submitter's rights.
func (s *Server) prepareSubmission(ctx context.Context, caller *rpc.Caller, submission *wire.Submission) error {
	submission.User = caller.User
	expectNewNames(caller, submission)
	for _, spec := range submission.Specs {
		// Until then no node says whether it sets them.
		if format := s.FSM.State().Format(); format < structs.Format2 && spec.Template.UsesHostPorts() {
			return structs.Errorf(structs.Conflict, "%s %q: MUSTER_HOSTPORT needs format version 2, and the cluster is at %d; upgrade every server first", spec.Kind, spec.Name, format)
		}
	}
	return s.resolve(ctx, caller, submission.Specs)
}

// expectNewNames keeps a caller that was let in to create an application from
// changing one that another user creates first.
func expectNewNames(caller *rpc.Caller, submission *wire.Submission) {
	for _, spec := range submission.Specs {
		if _, given := submission.Expect.Specs[spec.Name]; given || caller.IsUnlimited() || caller.Records.Application(spec.Name) != nil {
			continue
		}
		if submission.Expect.Specs == nil {
			submission.Expect.Specs = map[string]uint64{}
		}
		submission.Expect.Specs[spec.Name] = 0
	}
}

const (
	// pinTimeout ends before the caller gives up on this server, so that it hears why.
	pinTimeout    = 4 * time.Second
	maxPinsAtOnce = 16
)

// resolve looks up what the specs' templates refer to, and replaces whatever a caller put there.
func (s *Server) resolve(ctx context.Context, caller *rpc.Caller, specs []structs.Spec) error {
	ctx, cancel := context.WithTimeout(ctx, pinTimeout)
	defer cancel()
	var lookups errgroup.Group
	lookups.SetLimit(maxPinsAtOnce)
	for i := range specs {
		spec := &specs[i]
		lookups.Go(func() error {
			if err := s.resolveTemplate(ctx, caller, &spec.Template); err != nil {
				return structs.Errorf(structs.CodeOf(err), "%s %q: %v", spec.Kind, spec.Name, err)
			}
			return nil
		})
	}
	return lookups.Wait()
}

func (s *Server) resolveTemplate(ctx context.Context, caller *rpc.Caller, t *structs.Template) (err error) {
	t.Resolved = structs.Resolved{}
	state := s.FSM.State()
	for _, key := range t.Keys() {
		if err := caller.Need(acl.Key, key, acl.Read); err != nil {
			return err
		}
		entries := state.KV(&wire.KVQuery{Key: key})
		if len(entries) == 0 {
			return structs.Errorf(structs.Invalid, "there is no key %q; set it with `muster kv put`", key)
		}
		if t.Resolved.Values == nil {
			t.Resolved.Values = map[string]string{}
		}
		t.Resolved.Values[key] = string(entries[0].Value)
	}
	if err := t.ValidateValues(); err != nil {
		return err
	}
	if _, _, isArchive := t.ImageArchive(); t.Image != "" && !isArchive {
		if t.Resolved.ImageDigest, err = registry.Pin(ctx, t); err != nil {
			return &structs.FieldError{Path: []string{"image"}, Message: err.Error()}
		}
	}
	return nil
}
