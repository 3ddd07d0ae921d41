//! Lets the tasks of a process that have the same question at once ask it once.
//!
//! No task can wake another, so those who wait look again after a sleep. They rely on the asker
//! only for as long as it shows signs of life: a Worker's request can end at any moment.

use super::{RpcError, rate_limit::PATIENCE};
use crate::common::*;

/// An asker that has no answer after this long is overtaken.
const USUAL_ANSWER: Millis = 1_500;

type RpcResult = Result<Value, RpcError>;

/// The questions that are being asked, by their text.
#[derive(Default)]
pub(super) struct Questions(Mutex<BTreeMap<String, Arc<Mutex<Question>>>>);

struct Question {
    due_at: Millis,
    answer: Option<RpcResult>,
}

pub(super) enum Joined<'a> {
    Answered(RpcResult),
    Ask(Asker<'a>),
}

pub(super) struct Asker<'a> {
    questions: &'a Questions,
    text: &'a str,
    question: Arc<Mutex<Question>>,
}

impl Questions {
    /// Waits for the answer to the same question, or else makes the caller its asker.
    pub async fn join<'a>(&'a self, host: &dyn Host, text: &'a str) -> Joined<'a> {
        let mut slept = 0;
        loop {
            let question = {
                let (mut open, now) = (self.0.lock(), host.now());
                match open.get(text).filter(|it| it.lock().due_at > now && slept < PATIENCE) {
                    Some(question) => question.clone(),
                    None => {
                        let question = Question { due_at: now + USUAL_ANSWER, answer: None };
                        let question = Arc::new(Mutex::new(question));
                        open.insert(text.into(), question.clone());
                        return Joined::Ask(Asker { questions: self, text, question });
                    }
                }
            };
            let pause = (slept / 2).clamp(5, 200);
            slept += pause;
            host.sleep(pause).await;
            if let Some(answer) = question.lock().answer.clone() {
                return Joined::Answered(answer);
            }
        }
    }
}

impl Asker<'_> {
    /// Tells those who wait that the next try is not before `time`.
    pub fn pause_until(&self, time: Millis) {
        self.question.lock().due_at = time.saturating_add(USUAL_ANSWER);
    }

    pub fn publish(self, answer: &RpcResult) {
        self.question.lock().answer = Some(match answer {
            // The handle on an exception means nothing in another task.
            Err(RpcError::Unreachable(it)) => Err(RpcError::Unreachable(Failure::from(it.kind))),
            answer => answer.clone(),
        });
    }
}

impl Drop for Asker<'_> {
    fn drop(&mut self) {
        let mut open = self.questions.0.lock();
        if open.get(self.text).is_some_and(|it| Arc::ptr_eq(it, &self.question)) {
            open.remove(self.text);
        }
    }
}
