package consultemplate

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"text/template"
	"text/template/parse"
	"time"
)

// Bounds of a template, and of one rendering.
const (
	MaxTextBytes   = 128 << 10
	MaxOutputBytes = 1 << 20
	MaxQueries     = 256
	// maxValueBytes is for each value on the way, and maxWorkBytes for all of them.
	maxValueBytes, maxWorkBytes = 4 << 20, 64 << 20
	maxSteps                    = 2_000_000
	// callSteps is the price of calling a defined template, which bounds the depth of the stack.
	callSteps = 200
	// maxTime ends what is slow in few steps, such as a search of a long value in a loop.
	maxTime = 10 * time.Second
)

var (
	errLimit    = errors.New("it passes a limit")
	errTooLarge = fmt.Errorf("%w: a value would have over %d bytes", errLimit, maxValueBytes)
	// ErrTooManyQueries is for a source to return.
	ErrTooManyQueries = fmt.Errorf("%w: it reads over %d things", errLimit, MaxQueries)
)

// The functions that meter adds. No text can call them, since they are unknown while it is parsed.
const chargeValue, chargeLoop = "_value", "_loop"

func call(function string, at parse.Pos, args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: at, Args: append([]parse.Node{parse.NewIdentifier(function).SetPos(at)}, args...)}
}

// meter has a template pass each value, loop and call by the budget, which text/template has no other way to impose.
func meter(node parse.Node) {
	switch n := node.(type) {
	case *parse.ListNode:
		for i := 0; n != nil && i < len(n.Nodes); i++ {
			if meter(n.Nodes[i]); n.Nodes[i].Type() == parse.NodeTemplate {
				at := n.Nodes[i].Position()
				price := &parse.NumberNode{NodeType: parse.NodeNumber, Pos: at, IsInt: true, Int64: callSteps, Text: strconv.Itoa(callSteps)}
				pipe := &parse.PipeNode{NodeType: parse.NodePipe, Pos: at, Cmds: []*parse.CommandNode{call(chargeLoop, at, price)}}
				n.Nodes[i] = &parse.IfNode{BranchNode: parse.BranchNode{
					NodeType: parse.NodeIf, Pos: at, Pipe: pipe, List: &parse.ListNode{NodeType: parse.NodeList, Pos: at, Nodes: []parse.Node{n.Nodes[i]}},
				}}
			}
		}
	case *parse.ActionNode:
		meter(n.Pipe)
	case *parse.TemplateNode:
		meter(n.Pipe)
	case *parse.ChainNode:
		meter(n.Node)
	case *parse.IfNode:
		meterBranch(&n.BranchNode)
	case *parse.WithNode:
		meterBranch(&n.BranchNode)
	case *parse.RangeNode:
		meterBranch(&n.BranchNode)
		n.Pipe.Cmds = append(n.Pipe.Cmds, call(chargeLoop, n.Pos))
	case *parse.PipeNode:
		for i := 0; n != nil && i < len(n.Cmds); i += 2 {
			for _, arg := range n.Cmds[i].Args {
				meter(arg)
			}
			n.Cmds = slices.Insert(n.Cmds, i+1, call(chargeValue, n.Cmds[i].Pos))
		}
	}
}

func meterBranch(n *parse.BranchNode) {
	meter(n.Pipe)
	meter(n.List)
	meter(n.ElseList)
}

// budget is what one rendering has used. It also takes the output.
type budget struct {
	ctx          context.Context
	steps, bytes int
	output       []byte
	// isTrial is set if the values are made up, and so may lack fields.
	isTrial bool
}

func (b *budget) functions() template.FuncMap {
	return template.FuncMap{
		chargeValue: func(v reflect.Value) (reflect.Value, error) { return v, b.charge(1, weigh(v)) },
		chargeLoop: func(v reflect.Value) (reflect.Value, error) {
			switch {
			case v.CanInt():
				return v, b.charge(int(min(max(v.Int(), 0), maxSteps)), 0)
			case v.CanUint():
				return v, b.charge(int(min(v.Uint(), maxSteps)), 0)
			case v.Kind() == reflect.Slice || v.Kind() == reflect.Map:
				return v, b.charge(v.Len(), 0)
			}
			return v, nil
		},
	}
}

// weigh counts only the top of a value, since its parts were weighed when they were made.
func weigh(v reflect.Value) int {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Slice, reflect.Map:
		return v.Len() * 16
	}
	return 0
}

func (b *budget) charge(steps, bytes int) error {
	switch b.steps, b.bytes = b.steps+steps, b.bytes+bytes; {
	case bytes > maxValueBytes:
		return errTooLarge
	case b.steps > maxSteps || b.bytes > maxWorkBytes:
		return fmt.Errorf("%w: it takes over %d steps, or makes over %d bytes on the way", errLimit, maxSteps, maxWorkBytes)
	case b.ctx.Err() != nil:
		return fmt.Errorf("%w: it takes too long", errLimit)
	}
	return nil
}

func (b *budget) Write(data []byte) (int, error) {
	if len(b.output)+len(data) > MaxOutputBytes {
		return 0, fmt.Errorf("%w: its output has over %d bytes", errLimit, MaxOutputBytes)
	} else if string(data) == "<no value>" && !b.isTrial { // the library's way to print nil
		return 0, errors.New("it prints a field that its data lacks; check the name, or give a default with `or`")
	}
	b.output = append(b.output, data...)
	return len(data), nil
}
