package meta

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode"
)

// parseZooKeeperAddress splits HOST:PORT[,...][/chroot]. The chroot is "" for ZooKeeper's root.
func parseZooKeeperAddress(address string) (hosts []string, chroot string, err error) {
	list, path, _ := strings.Cut(address, "/")
	for server := range strings.SplitSeq(list, ",") {
		server = strings.TrimSpace(server)
		host, port, err := net.SplitHostPort(server)
		if err != nil || !isPlain(host) {
			return nil, "", fmt.Errorf("%q is not a host and a port", server)
		}
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, "", fmt.Errorf("%q has no port from 1 to 65535", server)
		}
		hosts = append(hosts, server)
	}
	if path == "" {
		return hosts, "", nil
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
		switch {
		case strings.Contains(name, ",") && strings.Contains(name, ":"):
			return nil, "", fmt.Errorf("the chroot in %q must come once, after the last host", name)
		case !isPlain(name) || name == "." || name == "..":
			return nil, "", fmt.Errorf("a chroot cannot have the part %q", name)
		case chroot == "" && name == reservedNode:
			return nil, "", fmt.Errorf("/%s is ZooKeeper's own node", name)
		}
		chroot += "/" + name
	}
	return hosts, chroot, nil
}

func isPlain(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' })
}

// parentOf returns the parent of a chroot, in the same form.
func parentOf(chroot string) string { return chroot[:strings.LastIndexByte(chroot, '/')] }
