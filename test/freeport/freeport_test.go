package freeport

import (
	"net"
	"runtime"
	"testing"
)

func TestAnAddressIsReservedOnceAndCanBeBound(t *testing.T) {
	address, err := Reserve()
	if err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	if reserve(address) == nil {
		t.Errorf("%s was reserved twice", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
}
