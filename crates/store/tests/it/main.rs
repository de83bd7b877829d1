//! The store's behaviour. What `on_both!` lists runs on SQLite and on PostgreSQL.

/// Turns each `async fn(Database)` into one test for each database.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn sqlite() {
                super::$name(crate::database::Database::sqlite()).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL: run under .ci/with-postgres"]
            async fn postgres() {
                super::$name(crate::database::Database::postgres().await).await;
            }
        }
    )*};
}

mod database;
mod faults;
mod formats;
mod locks;
mod processes;
mod records;
