// Package freeport finds loopback ports for programs that bind them later, or bind them again after a restart.
package freeport

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// The range lies below the one that systems use for outgoing connections and for listeners on port 0.
const (
	firstPort = 10000
	ports     = 20000
	attempts  = 100
)

// locks keeps the UDP socket of each reserved address from being closed by the garbage collector.
var locks sync.Map

// Reserve returns a loopback host:port whose TCP port is free. Until this process ends, no other call returns the same
// one, in any process: the UDP port of that number stays bound, as a lock.
func Reserve() (string, error) {
	var err error
	for range attempts {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(ports))
		if err = reserve(address); err == nil {
			return address, nil
		}
	}
	return "", fmt.Errorf("finding a free port: %w", err)
}

func reserve(address string) error {
	lock, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	locks.Store(address, lock)
	return listener.Close()
}
