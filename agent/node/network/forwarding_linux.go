package network

import (
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
)

// borrowedMark is the value of a link's forwarding option if muster has turned that on. The kernel takes any but 0 for on,
// and overwrites it when somebody sets ip_forward. So the mark lasts just as long as nobody else wants the machine to route.
const borrowedMark = "2"

const linkOptions = "/proc/sys/net/ipv4/conf"

func forwardingOf(link string) string {
	value, _ := os.ReadFile(linkOptions + "/" + link + "/forwarding") // the link may have gone
	return strings.TrimSpace(string(value))
}

// listLinks returns the machine's own links, and whether any leads to a container.
func listLinks() (own []string, anyContainer bool) {
	entries, _ := os.ReadDir(linkOptions)
	for _, entry := range entries {
		if name := entry.Name(); isOurs(name) {
			anyContainer = true
		} else if name != "all" && name != "default" && name != "lo" {
			own = append(own, name)
		}
	}
	return own, anyContainer
}

// linksToBorrow lists those that forward only because of muster, or would.
func linksToBorrow() []string {
	if forwardingOf("all") == "1" {
		return nil
	}
	links, _ := listLinks()
	return slices.DeleteFunc(links, func(link string) bool { return forwardingOf(link) != "0" && forwardingOf(link) != borrowedMark })
}

// setForwarding leaves alone a link that has the value already, since each change empties the kernel's cache of routes.
func setForwarding(links []string, value string) (err error) {
	for _, link := range links {
		if forwardingOf(link) == value || value == borrowedMark && forwardingOf(link) != "0" {
			continue
		}
		if failure := setLinkOption(link, "forwarding", value); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// returnLinks turns forwarding off again, once no keeper has a container that needs it.
func returnLinks() error {
	if _, anyContainer := listLinks(); anyContainer {
		return nil
	}
	if err := setForwarding(linksToBorrow(), "0"); err != nil {
		return err
	}
	return guard(nil, netip.Prefix{})
}
