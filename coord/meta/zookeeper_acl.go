package meta

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"
)

var openACL = zk.WorldACL(zk.PermAll)

// logIn holds for later connections too: the library repeats it before any other request.
func (s *zooKeeper) logIn(ctx context.Context, name, password string) error {
	_, err := zkRead(ctx, s.client, func(conn *zk.Conn) (none struct{}, _ error) {
		return none, conn.AddAuth("digest", []byte(name+":"+password))
	})
	return err
}

// protect gives the store's ACL to every node that was made without it.
func (s *zooKeeper) protect(ctx context.Context) error {
	for level := []string{"/"}; len(level) > 0; {
		children := make([][]string, len(level))
		err := pipeline(ctx, len(level), func(ctx context.Context, i int) error {
			names, err := zkRead(ctx, s.client, func(conn *zk.Conn) ([]string, error) { return s.protectNode(conn, s.locate(level[i])) })
			if errors.Is(err, zk.ErrNoNode) { // deleted since it was listed
				return nil
			}
			for _, name := range names {
				children[i] = append(children[i], path.Join(level[i], name))
			}
			return storeError(level[i], err)
		})
		if err != nil {
			return err
		}
		level = slices.Concat(children...)
	}
	return nil
}

func (s *zooKeeper) protectNode(conn *zk.Conn, path string) (children []string, _ error) {
	acl, stat, err := conn.GetACL(path)
	if err == nil && !slices.Equal(acl, s.acl) {
		stat, err = conn.SetACL(path, s.acl, AnyVersion)
	}
	if err == nil && stat.NumChildren > 0 {
		children, _, err = conn.Children(path)
	}
	return children, err
}
