package httpapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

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
			structs.Tenancy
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
			add(wire.TxnOp{Node: &wire.CatalogOp[structs.Node]{Verb: op.Verb, Record: node}}, c.checkPlace(op.Node.Datacenter, op.Node.Tenancy))
		}
		if op := sent.Service; op != nil {
			op.Service.Node = op.Node
			add(wire.TxnOp{Service: &wire.CatalogOp[structs.NodeService]{Verb: op.Verb, Record: op.Service.NodeService}}, op.Service.Validate())
		}
		if op := sent.Check; op != nil {
			add(wire.TxnOp{Check: &wire.CatalogOp[structs.HealthCheck]{Verb: op.Verb, Record: *op.Check.check()}}, op.Check.Validate())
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
