set -e
mlflow db upgrade "$MLFLOW_BACKEND_STORE_URI" # the server refuses an older schema
exec mlflow server --app-name basic-auth
