package network

import (
	"bytes"
	"cmp"
	"errors"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/google/nftables/xt"
)

// dockerUser is where Docker has others accept what it would drop. A drop in any table is final, so muster's own cannot.
var dockerUser = &nftables.Chain{Name: "DOCKER-USER", Table: &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "filter"}}

// table is one keeper's rules on the machine. They are the same for any containers, which are elements of its maps.
type table struct {
	*nftables.Table
	// anywhere has the ports that are mapped on all the machine's addresses, and atLoopback the others.
	anywhere, atLoopback portMap
}

func newTable(name string) table {
	t := &nftables.Table{Family: nftables.TableFamilyIPv4, Name: name}
	return table{t, newPortMap(t, "ports", false), newPortMap(t, "loopback_ports", true)}
}

// chains takes the links that forward only for the containers' sake.
func (t table) chains(borrowed []string) []chain {
	fromContainer, toContainer, elsewhere := inBy(linkPrefix), outBy(linkPrefix), link(expr.MetaKeyOIFNAME, linkPrefix, false)
	forward := []rule{all(toContainer, established, accept), all(toContainer, translated, accept), all(toContainer, drop), all(fromContainer, to(aliases), reject)}
	for _, name := range borrowed {
		forward = append(forward, all(inBy(name+"\x00"), drop))
	}
	return []chain{
		{"prerouting", nftables.ChainTypeNAT, nftables.ChainHookPrerouting, *nftables.ChainPriorityNATDest, []rule{
			all(to(loopback), accept), // left as it is, the kernel drops it
			all(fromContainer, t.atLoopback.translate()), all(toMachine, t.anywhere.translate()),
		}},
		{"output", nftables.ChainTypeNAT, nftables.ChainHookOutput, *nftables.ChainPriorityNATDest, []rule{
			t.atLoopback.translate(), all(toMachine, t.anywhere.translate()),
		}},
		{"postrouting", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, *nftables.ChainPriorityNATSource, []rule{
			all(toContainer, from(loopback), masquerade), all(fromContainer, elsewhere, masquerade),
		}},
		{"forward", nftables.ChainTypeFilter, nftables.ChainHookForward, *nftables.ChainPriorityFilter, forward},
	}
}

// entries returns the map that a container's ports are in, and its elements there.
func (t table) entries(n *Network) (*nftables.Set, []nftables.SetElement) {
	if at := n.spec.Node.Address; at.IsLoopback() {
		return t.atLoopback.Set, append(n.elements(at), n.elements(aliasOf(at))...)
	}
	return t.anywhere.Set, n.elements(netip.Addr{})
}

func (t table) add(n *Network) error {
	conn := newConn()
	set, elements := t.entries(n)
	return cmp.Or(inBatches(conn, conn.SetAddElements, set, elements), conn.Flush())
}

func (t table) remove(n *Network) error {
	conn := newConn()
	set, elements := t.entries(n)
	for i := range elements {
		elements[i].Val = nil
	}
	return cmp.Or(inBatches(conn, conn.SetDeleteElements, set, elements), conn.Flush())
}

func (t table) entriesOf(networks []*Network) map[*nftables.Set][]nftables.SetElement {
	bySet := map[*nftables.Set][]nftables.SetElement{t.anywhere.Set: nil, t.atLoopback.Set: nil}
	for _, n := range networks {
		set, elements := t.entries(n)
		bySet[set] = append(bySet[set], elements...)
	}
	return bySet
}

// write replaces whatever is there. fresh says that nothing is, which saves the kernel's wait after a deletion.
func (t table) write(networks []*Network, borrowed []string, fresh bool) error {
	conn := newConn()
	if !fresh {
		conn.DelTable(conn.AddTable(t.Table)) // adding it first makes it no error if it is gone
	}
	conn.AddTable(t.Table)
	if err := errors.Join(conn.AddSet(t.anywhere.Set, nil), conn.AddSet(t.atLoopback.Set, nil)); err != nil {
		return err
	}
	addChains(conn, t.Table, t.chains(borrowed))
	for set, elements := range t.entriesOf(networks) {
		if err := inBatches(conn, conn.SetAddElements, set, elements); err != nil {
			return err
		}
	}
	return conn.Flush()
}

// isIntact is false after a reload of the firewall, even one that has brought back a saved copy of the table.
func (t table) isIntact(networks []*Network, borrowed []string) bool {
	conn := newConn()
	for _, c := range t.chains(borrowed) {
		if rules, err := conn.GetRules(t.Table, &nftables.Chain{Name: c.name}); err != nil || len(rules) != len(c.rules) {
			return false
		}
	}
	sorted := func(elements []nftables.SetElement) []string {
		texts := make([]string, len(elements))
		for i, e := range elements {
			texts[i] = string(e.Key) + string(e.Val)
		}
		slices.Sort(texts)
		return texts
	}
	for set, wanted := range t.entriesOf(networks) {
		if found, err := conn.GetSetElements(set); err != nil || !slices.Equal(sorted(found), sorted(wanted)) {
			return false
		}
	}
	return true
}

// comment marks the table's rules in Docker's chain.
func (t table) comment() []byte { return userdata.AppendString(nil, userdata.TypeComment, t.Name) }

// hasDocker takes any failure for the lack of its chain, since the library hides the errno.
func hasDocker(conn *nftables.Conn) bool {
	_, err := conn.ListChain(dockerUser.Table, dockerUser.Name)
	return err == nil
}

func (t table) rulesAtDocker(conn *nftables.Conn) ([]*nftables.Rule, error) {
	rules, err := conn.GetRules(dockerUser.Table, dockerUser)
	return slices.DeleteFunc(rules, func(r *nftables.Rule) bool {
		// iptables-restore keeps a comment in a match of its own.
		return !bytes.Equal(r.UserData, t.comment()) && !slices.ContainsFunc(r.Exprs, t.isComment)
	}), err
}

func (t table) isComment(e expr.Any) bool {
	match, _ := e.(*expr.Match)
	if match == nil {
		return false
	}
	comment, _ := match.Info.(*xt.Comment)
	return comment != nil && string(*comment) == t.Name
}

// openDocker lets the containers' traffic through Docker's chains, if it has any. The rules are such as iptables can list.
func (t table) openDocker() error {
	conn := newConn()
	if !hasDocker(conn) {
		return nil
	} else if rules, err := t.rulesAtDocker(conn); err != nil || len(rules) > 0 {
		return err
	}
	count, goOn := rule{&expr.Counter{}}, rule{&expr.Verdict{Kind: expr.VerdictReturn}}
	for _, r := range slices.Backward([]rule{
		// What may enter Docker's own networks is for Docker to say.
		all(inBy(linkPrefix), outBy("docker"), count, goOn), all(inBy(linkPrefix), outBy("br-"), count, goOn),
		all(inBy(linkPrefix), count, accept), all(outBy(linkPrefix), count, accept),
	}) {
		conn.InsertRule(&nftables.Rule{Table: dockerUser.Table, Chain: dockerUser, Exprs: r, UserData: t.comment()})
	}
	return conn.Flush()
}

func (t table) delete() error {
	conn := newConn()
	if conn.DelTable(conn.AddTable(t.Table)); !hasDocker(conn) {
		return conn.Flush()
	}
	rules, err := t.rulesAtDocker(conn)
	for _, r := range rules {
		err = cmp.Or(err, conn.DelRule(r))
	}
	return errors.Join(err, conn.Flush())
}
