pub struct ServerMessage;
