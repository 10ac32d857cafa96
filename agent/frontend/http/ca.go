package httpapi

import (
	"context"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/muster-cluster/muster/agent/cache"

	"github.com/muster-cluster/muster/internal/spiffe"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"GET /v1/connect/ca/roots?pem" + blocking, byServers, listRoots},
	route{"GET /v1/agent/connect/ca/roots" + blocking, byServers, listRoots},
	route{"GET /v1/agent/connect/ca/leaf/{service...}?index&wait", byHandler, readLeaf},
	route{"PUT /v1/mesh/rotate?drop-old", byServers, rotateRoot},
	route{"GET /v1/application/{name}/mesh", byServers, explainMesh},
)

// rootsView lists the roots of the mesh's certificates.
type rootsView struct {
	ActiveRootID, TrustDomain string
	Roots                     []rootView
}

// rootView is a root that the mesh trusts.
type rootView struct {
	ID, Name, SigningKeyID string
	NotBefore, NotAfter    structs.Time
	// RootCert is in PEM.
	RootCert string
	// Active is set for the one that signs.
	Active bool
	structs.RaftIndex
}

func viewRoot(r *structs.CARoot) rootView {
	return rootView{ID: r.ID, Name: r.Name, SigningKeyID: r.ID, NotBefore: r.NotBefore, NotAfter: r.NotAfter, RootCert: r.Certificate, Active: r.RetiredAt == 0, RaftIndex: r.RaftIndex}
}

func listRoots(c *call) error {
	pretty, asPEM := c.has("pretty"), c.boolean("pem")
	return readAs(c, rpc.Roots, &structs.None{}, func(trust wire.Trust) (*reply, error) {
		if !asPEM {
			return jsonReply(rootsView{trust.Active().ID, trust.TrustDomain, each(trust.Roots, viewRoot)}, pretty)
		}
		chain := structs.Each(trust.Roots, func(r *structs.CARoot) []byte { return []byte(r.Certificate) })
		return &reply{status: http.StatusOK, contentType: "application/pem-certificate-chain", body: chain}, nil
	})
}

func rotateRoot(c *call) error {
	q := &wire.Rotation{DropOld: c.boolean("drop-old")}
	if c.refuseBody(); c.err != nil {
		return c.err
	}
	root, err := rpc.RotateRoot.Call(c.ctx, c.Client, q)
	if err != nil {
		return err
	}
	return answer(c, viewRoot(root))
}

func explainMesh(c *call) error {
	return relay(c, rpc.ExplainMesh, &structs.Named{Name: c.path("name")}, orEmpty)
}

type leafView struct {
	SerialNumber, CertPEM, PrivateKeyPEM, Service, ServiceURI string
	ValidAfter, ValidBefore                                   time.Time
	structs.RaftIndex
}

// maxLeaves bounds the services for which an agent keeps a certificate.
const maxLeaves = 4096

// leaves has one certificate for each service that callers have asked about. Its zero value is ready.
type leaves struct {
	mu        sync.Mutex
	byService map[string]*leaf
}

type leaf struct {
	*wire.Leaf
	view leafView
}

// get issues another if that is due. While that fails for want of servers, it gives the one that is still valid.
func (ls *leaves) get(ctx context.Context, client *rpc.Client, service string, trust wire.Trust) (*leaf, error) {
	ls.mu.Lock()
	held := ls.byService[service]
	ls.mu.Unlock()
	if held != nil && !held.IsDue(trust) {
		return held, nil
	}
	issued, err := rpc.IssueLeaf(ctx, client, "", service)
	if err != nil && held != nil && structs.CodeOf(err) != structs.Denied && time.Now().Before(held.view.ValidBefore) {
		return held, nil
	} else if err != nil {
		return nil, err
	}
	parsed, err := spiffe.ParseCertificate(issued.Chain)
	if err != nil {
		return nil, err
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if newer := ls.byService[service]; newer != held && newer != nil {
		return newer, nil
	}
	index := issued.Index
	if held != nil { // a renewal writes nothing, so the state's index may be the same
		index = max(index, held.view.ModifyIndex+1)
	}
	maps.DeleteFunc(ls.byService, func(_ string, l *leaf) bool { return time.Now().After(l.view.ValidBefore) })
	if len(ls.byService) == 0 || len(ls.byService) >= maxLeaves {
		ls.byService = map[string]*leaf{}
	}
	ls.byService[service] = &leaf{issued, leafView{
		SerialNumber: spiffe.Hex(parsed.SerialNumber.Bytes()), CertPEM: issued.Chain, PrivateKeyPEM: issued.Key, Service: service, ServiceURI: parsed.URIs[0].String(),
		ValidAfter: parsed.NotBefore, ValidBefore: parsed.NotAfter, RaftIndex: structs.RaftIndex{CreateIndex: index, ModifyIndex: index},
	}}
	return ls.byService[service], nil
}

// readLeaf blocks until the certificate is replaced, for its age or for a new root.
func readLeaf(c *call) error {
	service, asked := c.required("service"), c.readOptions()
	if c.err != nil {
		return c.err
	}
	ctx, done := untilStopping(c.ctx)
	defer done()
	roots := cache.NewQuery("the active root", c.Client, rpc.Roots, &structs.None{}, func(trust wire.Trust) (*reply, error) {
		return &reply{body: content{[]byte(trust.Active().ID)}}, nil
	})
	until := time.Now().Add(asked.Wait)
	for {
		c.knownRights = nil // they may have ended meanwhile
		if err := c.need(acl.Service, service, acl.Write); err != nil {
			return err
		}
		active, err := c.replies.GetOrHeld(ctx, roots, rpc.Default, cachedTimeout)
		if err != nil {
			return err
		}
		trust := wire.Trust{Roots: []*structs.CARoot{{ID: string(active.Value.body[0]), RaftIndex: structs.RaftIndex{CreateIndex: active.Index}}}}
		current, err := c.leaves.get(ctx, c.Client, service, trust)
		if err != nil {
			return err
		}
		wait := min(time.Until(until), max(time.Until(current.RenewAt), time.Second))
		if index := current.view.ModifyIndex; index != asked.After || wait <= 0 {
			c.w.Header().Set("Cache-Control", "no-store")
			c.w.Header()["X-Consul-Index"] = []string{strconv.FormatUint(index, 10)}
			c.showMeta(active.Meta)
			return answer(c, current.view)
		}
		if _, err := c.replies.Get(ctx, roots, rpc.Options{After: active.Index, Wait: wait}); err != nil && !rpc.Sleep(ctx, time.Second) {
			return err
		}
	}
}
