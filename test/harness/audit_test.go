package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestsWaitsForAWriteInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, err := os.Create(filepath.Join(t.TempDir(), "audit.log"))
		Must(t, err)
		defer func() { Must(t, file.Close()) }()
		const event = `{"auditID": "1", "stage": %q, "verb": "create", "requestReceivedTimestamp": %q}`
		logStage := func(stage string) {
			_, err := fmt.Fprintf(file, event+"\n", stage, time.Now().Format(time.RFC3339))
			Must(t, err)
		}
		sb := &Sandbox{audit: auditLog{path: file.Name(), inFlight: map[string]Request{}}}
		logStage("RequestReceived")
		got := make(chan Requests, 1)
		go func() { got <- sb.Requests(t, 0) }()
		synctest.Wait()
		logStage("ResponseComplete")
		if requests := <-got; len(requests) != 1 {
			t.Errorf("want the one write, got:\n%s", requests)
		}
	})
}
