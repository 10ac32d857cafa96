package httpapi

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"GET /v1/kv/{key...}?recurse&keys&separator&seperator&raw" + blocking, byServers, kvGet},
	route{"PUT /v1/kv/{key...}?flags&cas&acquire&release", byServers, refusingWith500(kvPut)},
	route{"DELETE /v1/kv/{key...}?recurse&cas", byServers, kvDelete},
)

func kvGet(c *call) error {
	q := &wire.KVQuery{Key: c.path("key"), Prefix: c.has("recurse") || c.has("keys"), KeysOnly: c.has("keys")}
	if !q.Prefix {
		c.required("key")
	}
	pretty, raw, separator := c.has("pretty"), c.has("raw"), cmp.Or(c.query.Get("separator"), c.query.Get("seperator")) //nolint:misspell // Consul takes both
	if raw && q.Prefix {
		c.refuse("Conflicting flags: ?raw gives one key's value, so it cannot go with ?recurse or ?keys")
	} else if separator != "" && !q.KeysOnly {
		c.refuse("?separator cuts the names that ?keys lists; add ?keys, or leave it out")
	}
	q.Separator = separator
	return readAs(c, rpc.KVRead, q, func(entries []*structs.KVEntry) (*reply, error) {
		switch {
		case q.KeysOnly && (len(entries) > 0 || q.Key == ""):
			return listReply(keysUpTo(separator, q.Key, entries), pretty)
		case len(entries) == 0:
			return notFound, nil
		case raw:
			return &reply{status: http.StatusOK, contentType: "text/plain", body: content{entries[0].Value}}, nil
		}
		return listReply(entries, pretty)
	})
}

// keysUpTo lists the keys, each cut after the first separator that follows the prefix.
func keysUpTo(separator, prefix string, entries []*structs.KVEntry) []string {
	return slices.Compact(each(entries, func(entry *structs.KVEntry) string {
		if i := strings.Index(entry.Key[len(prefix):], separator); separator != "" && i >= 0 {
			return entry.Key[:len(prefix)+i+len(separator)]
		}
		return entry.Key
	}))
}

var conditionalWrites = map[string]wire.KVVerb{"cas": wire.KVCAS, "acquire": wire.KVLock, "release": wire.KVUnlock}

func kvPut(c *call) error {
	op := &wire.KVOp{Verb: wire.KVSet, Key: c.required("key"), Flags: c.number("flags"), Value: c.body(wire.MaxValueBytes)}
	for name, verb := range conditionalWrites {
		if !c.has(name) {
			continue
		}
		if op.Verb != wire.KVSet {
			c.refuse("Conflicting flags: give only one of ?cas, ?acquire and ?release")
		}
		op.Verb = verb
	}
	op.Index, op.Session = c.number("cas"), cmp.Or(c.query.Get("acquire"), c.query.Get("release"))
	return write(c, rpc.KVApply, op)
}

func kvDelete(c *call) error {
	op := &wire.KVOp{Verb: wire.KVDelete, Key: c.path("key")}
	switch recurse, cas := c.has("recurse"), c.has("cas"); {
	case recurse && cas:
		c.refuse("Conflicting flags: ?recurse and ?cas")
	case c.isFalse("recurse"):
		c.refuse("?recurse=%s deletes the whole tree in Consul; leave it out to delete one key", c.query.Get("recurse"))
	case recurse:
		op.Verb = wire.KVDeleteTree
	case cas:
		op.Verb, op.Index = wire.KVDeleteCAS, c.number("cas")
	}
	return write(c, rpc.KVApply, op)
}

const kvPath = "/v1/kv/"

// exactKeys lets a path with "//", "." or ".." in it name a key that has them, which a transaction
// can write. Without such a key the path is redirected to its clean form, as on any other route.
func (s *Server) exactKeys(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		escaped := r.URL.EscapedPath()
		if strings.HasPrefix(escaped, kvPath) && path.Clean(escaped) != strings.TrimSuffix(escaped, "/") {
			key := r.URL.Path[len(kvPath):]
			if exists, err := s.hasKey(r, key); err != nil {
				fail(w, err)
				return
			} else if exists {
				r.URL.RawPath = kvPath + strings.ReplaceAll(url.PathEscape(key), ".", "%2E")
			}
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) hasKey(r *http.Request, key string) (bool, error) {
	query, _ := parseQuery(r.URL.RawQuery) // the route refuses a bad one
	q := &wire.KVQuery{Key: key, Prefix: query.Has("recurse") || query.Has("keys"), KeysOnly: true}
	if q.Prefix && key == "/" { // the root, as clients often write it
		return false, nil
	}
	opts := rpc.Options{}
	if r.Method == http.MethodGet && query.Has("stale") {
		opts.Consistency = rpc.Stale
	}
	found, _, err := rpc.KVRead.Call(rpc.WithCredential(r.Context(), s.credentialOf(r, query)), s.Client, q, opts)
	if structs.CodeOf(err) == structs.Denied {
		return false, nil
	}
	return len(found) > 0, err
}

var _ = declare(route{"PUT /v1/txn?stale&consistent", byServers, transact})

type txnOpBody struct {
	KV *struct {
		wire.KVOp
		structs.Tenancy
	}
	Node *struct {
		Verb wire.KVVerb
		Node struct {
			structs.Node
			recordPlace
		}
	}
	Service *struct {
		Verb    wire.KVVerb
		Node    string
		Service serviceBody
	}
	Check *struct {
		Verb  wire.KVVerb
		Check checkBody
	}
}

// txnOf skips an empty operation, as Consul does, and splits one of several kinds.
func (c *call) txnOf(body []txnOpBody) *wire.Txn {
	txn := &wire.Txn{}
	add := func(op wire.TxnOp, misplaced error) {
		txn.Ops, c.err = append(txn.Ops, op), cmp.Or(c.err, misplaced)
	}
	for _, sent := range body {
		if op := sent.KV; op != nil {
			add(wire.TxnOp{KV: &op.KVOp}, cmp.Or(op.Validate(), op.CheckConditions()))
		}
		if op := sent.Node; op != nil {
			node := op.Node.Node
			node.Datacenter = c.Agent.Datacenter
			add(wire.TxnOp{Node: &wire.CatalogOp[structs.Node]{Verb: op.Verb, Record: node}}, c.checkPlace(op.Node.Datacenter, op.Node.in(node.PeerName)))
		}
		if op := sent.Service; op != nil {
			op.Service.Node = op.Node
			add(wire.TxnOp{Service: &wire.CatalogOp[structs.NodeService]{Verb: op.Verb, Record: op.Service.NodeService}}, op.Service.in(op.Service.PeerName).Validate())
		}
		if op := sent.Check; op != nil {
			add(wire.TxnOp{Check: &wire.CatalogOp[structs.HealthCheck]{Verb: op.Verb, Record: *op.Check.check()}}, op.Check.in(op.Check.PeerName).Validate())
		}
	}
	return txn
}

// txnView has the fields of txnReadView only for a transaction that does not write.
type txnView struct {
	wire.TxnOutcome
	*txnReadView
}

type txnReadView struct {
	Index            uint64
	LastContact      time.Duration
	KnownLeader      bool
	ConsistencyLevel string
}

func transact(c *call) (err error) {
	txn, consistency := c.txnOf(*decodeUpTo[[]txnOpBody](c, wire.MaxTxnBytes)), c.consistency()
	if c.err != nil {
		return c.err
	}
	var (
		view txnView
		meta = rpc.Meta{KnownLeader: true}
	)
	switch faults := txn.Faults(); {
	case len(faults) > 0 && len(txn.Ops) <= wire.MaxTxnOps:
		view.Errors = faults
	case txn.Writes():
		view.TxnOutcome, err = rpc.ApplyTxn.Call(c.ctx, c.Client, txn)
	default:
		view.TxnOutcome, meta, err = rpc.ReadTxn.Call(c.ctx, c.Client, txn, rpc.Options{Consistency: consistency})
	}
	if err != nil {
		return err
	}
	if !txn.Writes() {
		c.showMeta(meta)
		view.txnReadView = &txnReadView{LastContact: meta.LastContact, KnownLeader: meta.KnownLeader}
	}
	status := http.StatusConflict
	if len(view.Errors) == 0 {
		status, view.Results = http.StatusOK, each(view.Results, viewTxnResult)
	}
	r, err := jsonReply(view, c.has("pretty"))
	if err == nil {
		r.status = status
		c.send(r)
	}
	return err
}

// viewTxnResult leaves absent tags null, as Consul does on this route alone.
func viewTxnResult(r wire.TxnResult) wire.TxnResult {
	if stored := r.Service; stored != nil {
		r.Service = viewService(stored)
		r.Service.Tags = stored.Tags
	}
	if stored := r.Check; stored != nil {
		r.Check = viewCheck(stored)
		r.Check.ServiceTags = stored.ServiceTags
	}
	return r
}
