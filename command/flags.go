package command

import (
	"flag"
	"slices"
	"time"
)

// given returns those of the named flags that are on the command line, each with its hyphen. A switch set to false is not.
func (in *invocation) given(names ...string) (given []string) {
	in.flags.Visit(func(f *flag.Flag) {
		if getter, ok := f.Value.(flag.Getter); slices.Contains(names, f.Name) && (!ok || getter.Get() != false) {
			given = append(given, "-"+f.Name)
		}
	})
	return given
}

// refuseUnused refuses any of the named flags, which would have no effect when it is as the words say.
func (in *invocation) refuseUnused(when string, names ...string) error {
	if given := in.given(names...); len(given) > 0 {
		return in.misused("%s has no effect %s; remove it", given[0], when)
	}
	return nil
}

// refuseTwoNames refuses a record that is named by more than one of the flags and the argument.
func (in *invocation) refuseTwoNames(what string, flags ...string) error {
	if ways := append(in.given(flags...), in.args...); len(ways) > 1 {
		return in.misused("%s and %s both name the %s; give one", ways[0], ways[1], what)
	}
	return nil
}

func (in *invocation) refuseNegativeTimes() (err error) {
	in.flags.Visit(func(f *flag.Flag) {
		if getter, ok := f.Value.(flag.Getter); ok {
			if d, _ := getter.Get().(time.Duration); d < 0 {
				err = in.misused("-%s: %s is negative; give 0s or more", f.Name, d)
			}
		}
	})
	return err
}
