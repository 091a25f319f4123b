package steps

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// ftpReplies maps each command to its reply, and endOfTransfer to the reply that follows a file.
type ftpReplies map[string]string

const endOfTransfer = "(end of transfer)"

// serveFTP serves one client the file t.yml. Some replies may differ from the usual ones.
func serveFTP(t *testing.T, unusual ftpReplies) string {
	control, transfer := listen(t), listen(t)
	port := transfer.Addr().(*net.TCPAddr).Port
	replies := ftpReplies{
		"USER anonymous":  "331 password",
		"PASS anonymous@": "230-welcome\r\n230 in",
		"TYPE I":          "200 ok",
		"EPSV":            fmt.Sprintf("229 passive (|||%d|)", port),
		"PASV":            fmt.Sprintf("227 passive (127,0,0,1,%d,%d)", port>>8, port&255),
		"RETR t.yml":      "150 sending",
		endOfTransfer:     "226 done",
	}
	maps.Copy(replies, unusual)
	go func() {
		conn, err := control.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = fmt.Fprint(conn, "220 ready\r\n")
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			reply, known := replies[lines.Text()]
			if !known {
				reply = "550 no"
			}
			_, _ = fmt.Fprint(conn, reply+"\r\n")
			if strings.HasPrefix(reply, "150") {
				data, _ := transfer.Accept()
				_, _ = fmt.Fprint(data, "kind: Template")
				_ = data.Close()
				_, _ = fmt.Fprint(conn, replies[endOfTransfer]+"\r\n")
			}
		}
	}()
	return "ftp://" + control.Addr().String()
}

func TestFetcherGoesThroughTheProxy(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, "proxied ", r.URL.Path)
	}))
	defer proxy.Close()
	origin := httptest.NewServer(http.NotFoundHandler())
	defer origin.Close()
	data, err := Fetcher(func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) })(t.Context(),
		origin.URL+"/t.yml")
	if string(data) != "proxied /t.yml" || err != nil {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestAnotherServersReplyIsCapped(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, maxReply+1))
	}))
	defer server.Close()
	run := &Run{clients: map[ansible.Connection]client.Client{}}
	c, err := run.connect(&ansible.Connection{Server: server.URL, Token: "its-own"})
	if err == nil {
		_, err = c.IsObjectNamespaced(converge.Ref{GVK: converge.NamespaceKind}.EmptyObject())
	}
	if err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %.200v", err)
	}
}

func TestFetcher(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/t.yml":
			_, _ = fmt.Fprint(w, "kind: Template")
		case "/large":
			_, _ = w.Write(bytes.Repeat([]byte{'x'}, maxDownload+1))
		case "/loop":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	}))
	defer web.Close()
	for address, want := range map[string]string{
		web.URL + "/t.yml":             "kind: Template",
		web.URL + "/absent":            "the server answered 404 Not Found",
		web.URL + "/large":             "it is larger than 4 MiB",
		web.URL + "/loop?token=canary": "stopped after 10 redirects",
	} {
		data, err := Fetcher(nil)(t.Context(), address)
		if err != nil {
			data = []byte(err.Error())
		}
		if string(data) != want {
			t.Errorf("%s gave %.80q, want %q", address, data, want)
		}
	}
}

func TestFetcherOverFTP(t *testing.T) {
	const template, noReply = "kind: Template", "the server refused the user, or gave no FTP reply"
	endless := strings.Repeat("230-"+strings.Repeat("x", 1<<10)+"\r\n", maxReplies>>10) + "230 in"
	for name, tc := range map[string]struct {
		replies    ftpReplies
		file, want string
	}{
		"extended passive mode":       {nil, "t.yml", template},
		"passive mode":                {ftpReplies{"EPSV": "500 no"}, "t.yml", template},
		"a superfluous password":      {ftpReplies{"PASS anonymous@": "202 not needed"}, "t.yml", template},
		"a transfer that ends in 250": {ftpReplies{endOfTransfer: "250 done"}, "t.yml", template},
		"UTF8 without OPTS":           {ftpReplies{"FEAT": "211-features\r\n UTF8\r\n211 end"}, "t.yml", template},
		"a cut transfer": {
			ftpReplies{endOfTransfer: "426 aborted"}, "t.yml", "the FTP server answered 426",
		},
		"a refused user": {ftpReplies{"USER anonymous": "530 canary"}, "t.yml", noReply},
		"a refused password": {
			ftpReplies{"PASS anonymous@": "530 canary"}, "t.yml", "the FTP server answered 530",
		},
		"too long a reply":        {ftpReplies{"USER anonymous": endless}, "t.yml", noReply},
		"a malformed address":     {ftpReplies{"EPSV": "500 no", "PASV": "227 )("}, "t.yml", noReply},
		"a missing file":          {nil, "absent", "the FTP server answered 550"},
		"a line break in the URL": {nil, "a%0d%0aDELE%20", "the URL holds a control character"},
	} {
		t.Run(name, func(t *testing.T) {
			data, err := Fetcher(nil)(t.Context(), serveFTP(t, tc.replies)+"/"+tc.file)
			if err != nil {
				data = []byte(err.Error())
			}
			if string(data) != tc.want {
				t.Errorf("got %.80q, want %q", data, tc.want)
			}
		})
	}
}
