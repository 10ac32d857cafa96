package structs

import (
	"slices"
	"strings"
)

// allCapabilities stands for each of capabilityNames.
const allCapabilities = "ALL"

var capabilityNames = strings.Fields(`AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE
	DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD NET_ADMIN NET_BIND_SERVICE
	NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID SYSLOG SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT
	SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM`)

// parseCapability reads an entry of Template.Capabilities.
func parseCapability(entry string) (name string, drop bool) {
	name, drop = strings.CutPrefix(strings.ToUpper(entry), "-")
	return strings.TrimPrefix(name, "CAP_"), drop
}

// ChangeCapabilities applies the template's changes, in order, to a set of names such as "CAP_KILL". It returns the result sorted.
func (t *Template) ChangeCapabilities(set []string) []string {
	set = slices.Clone(set)
	for _, entry := range t.Capabilities {
		name, drop := parseCapability(entry)
		names := []string{name}
		if name == allCapabilities {
			names = capabilityNames
		}
		for _, name := range names {
			if set = slices.DeleteFunc(set, func(held string) bool { return held == "CAP_"+name }); !drop {
				set = append(set, "CAP_"+name)
			}
		}
	}
	slices.Sort(set)
	return set
}

func (t *Template) validateCapabilities() error {
	at := FieldPath{"capabilities"}
	if len(t.Capabilities) > len(capabilityNames)+1 {
		return at.Refuse("there are %d, and Linux has %d; name each once", len(t.Capabilities), len(capabilityNames))
	}
	for _, entry := range t.Capabilities {
		if name, _ := parseCapability(entry); name != allCapabilities && !slices.Contains(capabilityNames, name) {
			return at.Refuse(`%q is not a capability; write one to add, such as "SYS_PTRACE", or to drop, such as "-CHOWN" or "-ALL".%s`, entry, DidYouMean(name, capabilityNames))
		}
	}
	return nil
}
