//! A stand-in for GitHub's API on loopback. It gives one item a page, so every list is paged.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

pub const TOKEN: &str = "token-for-the-stand-in";

pub type Reply = (u16, Value, Option<String>);

#[derive(Default)]
pub struct State {
    pub pulls: Vec<Value>,
    /// The method of each request that could change something.
    pub writes: Vec<String>,
    /// Given in place of the answers to the next writes.
    pub faults: VecDeque<Reply>,
    /// Makes the next pull request or review, and then answers as if the server had failed.
    pub loses_answer: bool,
    pub clone_url: String,
    /// Pull request 7, which someone else has opened.
    pub reviewed: Reviewed,
    /// For each request, whether it came with credentials.
    pub authorized: Vec<bool>,
    /// The server to which git is redirected.
    pub git_moved_to: Option<String>,
}

#[derive(Default)]
pub struct Reviewed {
    pub head: String,
    /// Each has a `filename` and a `patch`.
    pub files: Vec<Value>,
    pub reviews: Vec<Value>,
    pub comments: Vec<Value>,
}

impl Reviewed {
    /// As GitHub does, it takes a comment only if one hunk has all its lines.
    fn takes(&self, comment: &Value) -> bool {
        let [first, last] =
            [comment.get("start_line").unwrap_or(&comment["line"]), &comment["line"]].map(|it| it.as_u64().unwrap());
        let patches =
            self.files.iter().filter(|file| file["filename"] == comment["path"]).filter_map(|it| it["patch"].as_str());
        let mut hunks = patches.flat_map(str::lines).filter(|line| line.starts_with("@@")).map(|header| {
            let range = header.split(' ').nth(2).unwrap();
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            (start.parse::<u64>().unwrap(), count.parse::<u64>().unwrap())
        });
        let is_range = comment.get("start_line").is_none() || first < last && comment["start_side"] == "RIGHT";
        is_range && comment["side"] == "RIGHT" && hunks.any(|(start, count)| start <= first && last < start + count)
    }

    fn answer(&mut self, method: &str, rest: &str, body: &Value, root: &str) -> Reply {
        let (part, query) = rest.split_once('?').unwrap_or((rest, ""));
        let list = match (method, part) {
            ("GET", "") => return (200, json!({"number": 7, "head": {"sha": self.head}}), None),
            ("GET", "/files") => &self.files,
            ("GET", "/reviews") => &self.reviews,
            ("GET", "/comments") => &self.comments,
            _ => {
                let comments = body["comments"].as_array().unwrap();
                if body["commit_id"] != *self.head
                    || body["event"] != "COMMENT"
                    || !comments.iter().all(|it| self.takes(it))
                {
                    return (
                        422,
                        json!({"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]}),
                        None,
                    );
                }
                self.comments.extend(comments.iter().cloned());
                self.reviews.push(json!({"body": body["body"]}));
                return (200, json!({}), None);
            }
        };
        let page: usize = query.strip_prefix("page=").map_or(0, |page| page.parse().unwrap());
        let next = format!("Link: <{root}/repos/team/kernels/pulls/7{part}?page={}>; rel=\"next\"", page + 1);
        (200, json!(Vec::from_iter(list.get(page))), (page + 1 < list.len()).then_some(next))
    }
}

pub struct GitHub {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl GitHub {
    pub fn start() -> GitHub {
        let server = Server::http("127.0.0.1:0").unwrap();
        let github = GitHub { url: format!("http://{}", server.server_addr()), state: Arc::default() };
        let (state, root) = (github.state.clone(), github.url.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body = serde_json::from_reader(request.as_reader()).unwrap_or(Value::Null);
                let is_known = request.headers().iter().any(|header| header.value == format!("Bearer {TOKEN}"));
                let mut state = state.lock().unwrap();
                state.authorized.push(request.headers().iter().any(|header| header.field.equiv("Authorization")));
                let (status, json, header) = match &state.git_moved_to {
                    _ if is_known => state.answer(request.method().as_str(), request.url(), &body, &root),
                    Some(server) => (302, Value::Null, Some(format!("Location: {server}{}", request.url()))),
                    None => (401, json!({"message": "Bad credentials"}), None),
                };
                let mut response = Response::from_string(json.to_string()).with_status_code(status);
                header.into_iter().for_each(|line| response.add_header(line.parse::<Header>().unwrap()));
                request.respond(response).unwrap();
            }
        });
        github
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn answer(&mut self, method: &str, url: &str, body: &Value, root: &str) -> Reply {
        let Some(rest) = url.strip_prefix("/repos/team/kernels") else {
            return (404, json!({"message": "Not Found"}), None);
        };
        if method != "GET" {
            self.writes.push(method.to_owned());
            if let Some(fault) = self.faults.pop_front() {
                return fault;
            }
        }
        if let Some(rest) = rest.strip_prefix("/pulls/7") {
            let reply = self.reviewed.answer(method, rest, body, root);
            let is_lost = method == "POST" && std::mem::take(&mut self.loses_answer);
            return if is_lost { (502, Value::Null, None) } else { reply };
        }
        match method {
            "GET" if rest.is_empty() => (200, json!({"clone_url": self.clone_url}), None),
            "GET" => {
                let page: usize = rest.split_once("?page=").map_or(0, |(_, page)| page.parse().unwrap());
                let next = format!("Link: <{root}/repos/team/kernels/pulls?page={}>; rel=\"next\"", page + 1);
                (200, json!(Vec::from_iter(self.pulls.get(page))), (page + 1 < self.pulls.len()).then_some(next))
            }
            "POST" if self.pulls.iter().any(|pull| pull["state"] == "open" && pull["head"]["ref"] == body["head"]) => (
                422,
                json!({"message": "Validation Failed", "errors": [{"message": "A pull request already exists"}]}),
                None,
            ),
            "POST" => {
                let number = self.pulls.len() + 1;
                self.pulls.push(json!({
                    "number": number, "html_url": format!("{root}/pull/{number}"), "state": "open", "merged_at": null,
                    "title": body["title"], "body": body["body"], "head": {"ref": body["head"]}, "base": {"ref": body["base"]},
                }));
                if std::mem::take(&mut self.loses_answer) {
                    (502, Value::Null, None)
                } else {
                    (201, self.pulls[number - 1].clone(), None)
                }
            }
            _ => {
                let pull = &mut self.pulls[rest.rsplit('/').next().unwrap().parse::<usize>().unwrap() - 1];
                body.as_object().unwrap().iter().for_each(|(key, value)| pull[key] = value.clone());
                (200, pull.clone(), None)
            }
        }
    }
}
