package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster-cluster/muster/structs"
)

// maxDeclared bounds a submission's variables, and its locals, and so the length of a chain of those.
const maxDeclared = 1024

// values are the variables and locals of a submission.
type values struct {
	variables map[string]*variable
	locals    map[string]*local
	// computing has the locals that wait for one another, the outermost first.
	computing   []string
	suggestions int
	// library has the functions that all files share.
	library *hcl.EvalContext
	budget  budget
}

type local struct {
	scope    *scope
	expr     hcl.Expression
	value    cty.Value
	done, ok bool
}

func newValues() *values {
	v := &values{variables: map[string]*variable{}, locals: map[string]*local{}}
	v.library = &hcl.EvalContext{Functions: boundedFunctions(&v.budget)}
	return v
}

// context is that of a file in a directory.
func (v *values) context(dir string) *hcl.EvalContext {
	ctx := v.library.NewChild()
	ctx.Functions = map[string]function.Function{"file": fileFunction(dir)}
	return ctx
}

// settle gives every variable and local its value. It stops at the first step that fails, since the next would only repeat that.
func (v *values) settle(sub *submission, given []assignment) error {
	sources := slices.Concat(sub.sources, structs.Each(given, func(a assignment) *source { return a.src }))
	for _, src := range sources {
		src.values = v
	}
	seen := map[string]hcl.Range{}
	for _, d := range sub.variables {
		v.declareVariable(d, seen)
	}
	var locals []*local
	for _, d := range sub.locals {
		locals = append(locals, v.declareLocals(d, seen)...)
	}
	if err := refusalOf(sources); err != nil {
		return err
	}
	for _, a := range given {
		v.assign(a)
	}
	if err := refusalOf(sources); err != nil {
		return err
	}
	for _, each := range v.variables {
		each.refuseIfUnset()
	}
	if err := refusalOf(sources); err != nil {
		return err
	}
	for _, l := range locals {
		v.computeLocal(l)
	}
	return refusalOf(sources)
}

func (v *values) declareLocals(d topBlock, seen map[string]hcl.Range) (declared []*local) {
	attrs, diags := d.block.Body.JustAttributes()
	d.root.src.adopt("locals: ", diags)
	for _, attr := range inOrder(attrs) {
		s := d.root.child(attr.Name, fmt.Sprintf("local.%.70s: ", attr.Name), attr.NameRange)
		if len(v.locals) == maxDeclared {
			s.refuse(s.at, "there can be at most %d locals", maxDeclared)
			break
		}
		if d.root.isFirst(seen, "local "+attr.Name, attr.Name, s.at) {
			v.locals[attr.Name] = &local{scope: s, expr: attr.Expr}
			declared = append(declared, v.locals[attr.Name])
		}
	}
	return declared
}

func (v *values) computeLocal(l *local) {
	if l.done {
		return
	}
	v.computing = append(v.computing, l.scope.name)
	if expr, ok := l.scope.native(l.expr, false); ok {
		l.value, l.ok = l.scope.compute(expr, true)
	}
	v.computing, l.done = v.computing[:len(v.computing)-1], true
}

// lookUp returns the value of var.NAME or local.NAME. If there is none, the reason has been given, here or at the local.
func (v *values) lookUp(s *scope, at hcl.Range, root, name string) (cty.Value, bool) {
	l, cycle := v.locals[name], slices.Index(v.computing, name)
	switch {
	case root == "var" && v.variables[name] != nil:
		return v.variables[name].value, true
	case root == "var":
		s.refuse(at, "%s", v.noSuchVariable(name))
	case l == nil:
		s.refuse(at, "there is no local %q.%s", name, cmp.Or(v.suggest(name, slices.Sorted(maps.Keys(v.locals))), " Define it in a locals block"))
	case cycle >= 0:
		s.refuse(at, "locals cannot be computed from one another in a cycle: %s, %s", strings.Join(v.computing[cycle:], ", "), name)
	default:
		v.computeLocal(l)
		return l.value, l.ok
	}
	return cty.NilVal, false
}

func (v *values) noSuchVariable(name string) string {
	advice := cmp.Or(v.suggest(name, slices.Sorted(maps.Keys(v.variables))), fmt.Sprintf(" Declare it with variable %q {}", name))
	return fmt.Sprintf("there is no variable %q.%s", name, advice)
}

// suggest spares the search once there are more problems than are shown.
func (v *values) suggest(name string, names []string) string {
	if v.suggestions++; v.suggestions > 10*maxShownProblems {
		return ""
	}
	return structs.DidYouMean(name, names)
}

// hint offers the reference that may be meant by a word, as in env, or by two, as in vars.env.
func (v *values) hint(first, second string) string {
	switch name := cmp.Or(second, first); {
	case v == nil:
	case v.variables[name] != nil:
		return ", or var." + name + " for the variable"
	case v.locals[name] != nil:
		return ", or local." + name + " for the local"
	}
	return ""
}
