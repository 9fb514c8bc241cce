package meta

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"
)

const (
	defaultSessionTimeout = 6 * time.Second

	// ZooKeeper drops a connection that sends over 1 MiB, which would look like an outage.
	maxRequestBytes = 1_000_000
	opOverheadBytes = 48 // of a creation, the largest kind, beside its path and data

	// readWindow is how many nodes one caller asks for before it waits for an answer.
	readWindow = 128

	// reservedNode is ZooKeeper's own child of its root.
	reservedNode = "zookeeper"
)

// ZooKeeperConfig says where a store is.
type ZooKeeperConfig struct {
	// Address is HOST:PORT[,...][/chroot]. The store's root is the chroot, which is created if missing.
	Address string
	// SessionTimeout is how long ephemeral nodes outlast a silent client, and how long a call waits
	// for a connection. Zero means 6 s.
	SessionTimeout time.Duration
	// User and Password, if set, are a login by digest. With Protect, the store is closed to every other.
	User, Password string
	Protect        bool
	// TLS, if set, gives the settings for each connection.
	TLS func() *tls.Config
	// Logger is told of outages and expired sessions. Nil discards them.
	Logger *slog.Logger
}

// DialZooKeeper opens the store in a ZooKeeper ensemble. It tries for one session timeout at most, and
// ctx has no effect once it has returned.
func DialZooKeeper(ctx context.Context, cfg ZooKeeperConfig) (Store, error) {
	hosts, chroot, err := parseZooKeeperAddress(cfg.Address)
	if err != nil {
		return nil, fmt.Errorf("bad ZooKeeper address %q: %w; write HOST:PORT[,HOST:PORT...][/chroot]", cfg.Address, err)
	}
	timeout := cmp.Or(cfg.SessionTimeout, defaultSessionTimeout)
	if ms := timeout.Milliseconds(); ms < 1 || ms > math.MaxInt32 {
		return nil, fmt.Errorf("bad ZooKeeper session timeout %v: choose some seconds", timeout)
	}
	log := cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)).With("zookeeper", cfg.Address)
	client, err := startZKClient(hosts, timeout, cfg.TLS, log)
	if err != nil {
		return nil, err
	}
	s := &zooKeeper{client: client, acl: openACL}
	if err := s.open(ctx, chroot, cfg); err != nil {
		client.close()
		return nil, fmt.Errorf("open ZooKeeper at %q: %w", cfg.Address, err)
	}
	return s, nil
}

func (s *zooKeeper) open(ctx context.Context, chroot string, cfg ZooKeeperConfig) error {
	if cfg.User != "" {
		if err := s.logIn(ctx, cfg.User, cfg.Password); err != nil {
			return err
		}
	}
	err := s.createPath(ctx, chroot) // open, since other stores may share its ancestors
	if s.chroot = chroot; err != nil || cfg.User == "" || !cfg.Protect {
		return err
	}
	s.acl = zk.DigestACL(zk.PermAll, cfg.User, cfg.Password)
	names, err := s.Children(ctx, "/")
	if err != nil {
		return err
	}
	// What is not Weir's is about to be refused, and has to stay untouched.
	if len(names) > 0 && !slices.Contains(names, RevisionPath[1:]) && !slices.Contains(names, originPath[1:]) {
		return nil
	}
	return s.protect(ctx)
}

// zooKeeper translates between a Store's paths, operations and errors and ZooKeeper's.
type zooKeeper struct {
	client *zkClient
	chroot string   // "" for ZooKeeper's root
	acl    []zk.ACL // of the nodes that it makes
}

func (s *zooKeeper) locate(path string) string {
	if path == "/" && s.chroot != "" {
		return s.chroot
	}
	return s.chroot + path
}

// createPath makes a node and its ancestors. It looks first, since ACLs may forbid even the attempt
// to create one that exists.
func (s *zooKeeper) createPath(ctx context.Context, path string) error {
	if _, err := s.read(ctx, cmp.Or(path, "/")); !errors.Is(err, ErrNoNode) {
		return err
	}
	if err := s.createPath(ctx, parentOf(path)); err != nil {
		return err
	}
	if err := s.Commit(ctx, Op{Kind: OpCreate, Path: path}); !errors.Is(err, ErrNodeExists) {
		return err
	}
	return nil
}

func (s *zooKeeper) read(ctx context.Context, path string) (Node, error) {
	node, err := zkRead(ctx, s.client, func(conn *zk.Conn) (Node, error) {
		data, stat, err := conn.Get(s.locate(path))
		if err != nil {
			return Node{}, err
		}
		return Node{Exists: true, Data: data, Version: stat.Version}, nil
	})
	return node, storeError(path, err)
}

func (s *zooKeeper) Read(ctx context.Context, paths ...string) ([]Node, error) {
	nodes := make([]Node, len(paths))
	return nodes, pipeline(ctx, len(paths), func(ctx context.Context, i int) (err error) {
		if nodes[i], err = s.read(ctx, paths[i]); errors.Is(err, ErrNoNode) {
			return nil
		}
		return err
	})
}

// pipeline calls read for each number below n, readWindow at a time, and stops at the first error.
func pipeline(ctx context.Context, n int, read func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(readWindow)
	for i := range n {
		if groupCtx.Err() != nil {
			return cmp.Or(group.Wait(), ctx.Err())
		}
		group.Go(func() error { return read(groupCtx, i) })
	}
	return group.Wait()
}

func (s *zooKeeper) Children(ctx context.Context, path string) ([]string, error) {
	names, err := zkRead(ctx, s.client, func(conn *zk.Conn) ([]string, error) {
		names, _, err := conn.Children(s.locate(path))
		return names, err
	})
	if s.locate(path) == "/" {
		names = slices.DeleteFunc(names, func(name string) bool { return name == reservedNode })
	}
	slices.Sort(names)
	return names, storeError(path, err)
}

func (s *zooKeeper) Commit(ctx context.Context, ops ...Op) error {
	requests, size := make([]any, len(ops)), 0
	for i, op := range ops {
		requests[i] = s.request(op)
		size += opOverheadBytes + len(s.locate(op.Path)) + len(op.Data)
	}
	if size > maxRequestBytes {
		return fmt.Errorf("%w: a transaction of %d bytes, where ZooKeeper takes %d", ErrTooLarge, size, maxRequestBytes)
	}
	results, err := zkCall(ctx, s.client, time.Now().Add(s.client.timeout), func(conn *zk.Conn) ([]zk.MultiResponse, error) {
		return conn.Multi(requests...)
	})
	if i := slices.IndexFunc(results, func(r zk.MultiResponse) bool { return r.Error != nil }); i >= 0 {
		return storeError(ops[i].Path, results[i].Error)
	}
	return err
}

func (s *zooKeeper) request(op Op) any {
	// The request may be encoded after its caller has given up.
	path, data := s.locate(op.Path), bytes.Clone(op.Data)
	switch op.Kind {
	case OpCreate:
		return &zk.CreateRequest{Path: path, Data: data, Acl: s.acl}
	case OpCreateEphemeral:
		return &zk.CreateRequest{Path: path, Data: data, Acl: s.acl, Flags: zk.FlagEphemeral}
	case OpSet:
		return &zk.SetDataRequest{Path: path, Data: data, Version: op.Version}
	case OpDelete:
		return &zk.DeleteRequest{Path: path, Version: op.Version}
	default:
		return &zk.CheckVersionRequest{Path: path, Version: op.Version}
	}
}

func (s *zooKeeper) WatchNode(ctx context.Context, path string) (<-chan struct{}, error) {
	fired, err := s.client.watch(ctx, event{path: s.locate(path)})
	return fired, storeError(path, err)
}

func (s *zooKeeper) WatchChildren(ctx context.Context, path string) (<-chan struct{}, error) {
	fired, err := s.client.watch(ctx, event{path: s.locate(path), children: true})
	return fired, storeError(path, err)
}

func (s *zooKeeper) Close() error {
	s.client.close()
	return nil
}

var zkRefusals = map[error]error{
	zk.ErrNoNode:                  ErrNoNode,
	zk.ErrNodeExists:              ErrNodeExists,
	zk.ErrBadVersion:              ErrBadVersion,
	zk.ErrNotEmpty:                ErrNotEmpty,
	zk.ErrNoChildrenForEphemerals: ErrEphemeralParent,
	zk.ErrInvalidPath:             zk.ErrInvalidPath,
	zk.ErrNoAuth:                  errors.New("ZooKeeper's ACLs deny access: set WEIR_ZOOKEEPER_DIGEST to the login that protects it, or choose another chroot"),
}

// storeError names the path in a refusal, and leaves any other error as it is.
func storeError(path string, err error) error {
	for theirs, ours := range zkRefusals {
		if errors.Is(err, theirs) {
			return fmt.Errorf("%s: %w", path, ours)
		}
	}
	return err
}
